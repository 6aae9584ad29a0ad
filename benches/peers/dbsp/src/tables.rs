//! A circuit's inputs, and the CSV files that feed them.

use std::path::Path;

use anyhow::Result;
use dbsp::utils::Tup2;
use dbsp::{DBData, OrdZSet, RootCircuit, Stream};
use serde::de::DeserializeOwned;

/// Of one table in one step, so that a first build never holds a whole table twice.
const ROWS_AT_ONCE: usize = 200_000;

/// Hands some parsed rows to the circuit.
pub type Push = Box<dyn FnOnce()>;

/// Parses the next rows of a file, if it has any.
type Reader = Box<dyn FnMut() -> Result<Option<Push>>>;

type Opener = Box<dyn Fn(&Path) -> Result<Reader> + Send>;

#[derive(Default)]
pub struct Tables(Vec<(&'static str, Opener)>);

pub struct Files(Vec<Reader>);

impl Tables {
    pub fn input<Row: DBData + DeserializeOwned>(
        &mut self,
        circuit: &RootCircuit,
        name: &'static str,
    ) -> Stream<RootCircuit, OrdZSet<Row>> {
        let (stream, handle) = circuit.add_input_zset::<Row>();
        let open = move |file: &Path| -> Result<Reader> {
            let file = csv::ReaderBuilder::new().has_headers(false).from_path(file)?;
            let (mut rows, handle) = (file.into_deserialize(), handle.clone());
            Ok(Box::new(move || {
                let some = rows.by_ref().take(ROWS_AT_ONCE).map(|row| Ok(Tup2(row?, 1)));
                let (mut some, handle) = (some.collect::<Result<Vec<_>>>()?, handle.clone());
                Ok((!some.is_empty()).then(|| Box::new(move || handle.append(&mut some)) as Push))
            }))
        };
        self.0.push((name, Box::new(open)));
        stream
    }

    pub fn open(&self, folder: &Path) -> Result<Files> {
        let files = self.0.iter().map(|(name, open)| (folder.join(format!("{name}.csv")), open));
        let readers = files.filter(|(file, _)| file.exists()).map(|(file, open)| open(&file));
        Ok(Files(readers.collect::<Result<_>>()?))
    }
}

impl Files {
    /// None once all have ended.
    pub fn next_rows(&mut self) -> Result<Option<Vec<Push>>> {
        let pushes = self.0.iter_mut().filter_map(|read| read().transpose());
        Ok(Some(pushes.collect::<Result<Vec<_>>>()?).filter(|pushes| !pushes.is_empty()))
    }
}
