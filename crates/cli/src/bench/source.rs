//! A source table of the benchmark: a copy that grows by rows which were held back, and then loses
//! rows at random.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use atoll_ir::TableName;
use atoll_lake::{Definition, Location, Result, Scan, Snapshot, Split, TableHandle, Transaction};
use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{SinkExt, StreamExt, TryStreamExt};
use rand::Rng;
use rand::rngs::StdRng;

pub(super) struct Source {
    pub(super) name: TableName,
    /// Whether the sweep changes it. If not, it is whole from the start.
    pub(super) changes: bool,
    definition: Definition,
    /// How many rows make up a share of the table.
    rows_in: Box<dyn Fn(f64) -> u64 + Send + Sync>,
    pending: BoxStream<'static, Result<RecordBatch>>,
    /// What is left of a batch that the last change ended in.
    remainder: Option<RecordBatch>,
    written: u64,
}

impl Source {
    pub(super) fn new(
        name: TableName,
        definition: Definition,
        rows: BoxStream<'static, Result<RecordBatch>>,
        rows_in: impl Fn(f64) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            changes: true,
            definition,
            rows_in: Box::new(rows_in),
            pending: rows,
            remainder: None,
            written: 0,
        }
    }

    /// The rows of an existing table, in the order of its files.
    pub(super) async fn copy_of(name: TableName, table: &Snapshot) -> Result<Self> {
        let columns = table.schema().fields().iter().map(|field| field.name().clone()).collect();
        let splits = table.files().scan(Scan { columns, ..Scan::default() }).await?;
        let count: u64 = splits.iter().map(Split::rows).sum();
        // Other properties name features, such as column mapping, that a copy has no use for.
        let mut properties = table.properties().clone();
        properties.retain(|name, _| name == "delta.enableDeletionVectors");
        let definition = Definition { schema: table.schema(), layout: table.layout(), properties };
        let rows = stream::iter(splits).flat_map(Split::read).boxed();
        Ok(Self::new(name, definition, rows, move |share| (count as f64 * share).round() as u64))
    }

    /// Appends until the table at `location` holds this share of its rows, and says how many that
    /// took.
    pub(super) async fn grow(&mut self, location: &Location, share: f64) -> Result<u64> {
        let wanted =
            (self.rows_in)(if self.changes { share } else { 1.0 }).saturating_sub(self.written);
        let mut transaction = match TableHandle::at(location).open().await? {
            Some(_) if wanted == 0 => return Ok(0),
            Some(table) => Transaction::update(&table)?,
            None => TableHandle::at(location).replace(None, self.definition.clone())?,
        };
        let (mut sender, receiver) = mpsc::channel(4);
        let send = async move {
            let mut missing = wanted as usize;
            while missing > 0
                && let Some(batch) = self.next_rows(missing).await?
            {
                missing -= batch.num_rows();
                if sender.send(Ok(batch)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let ((), rows) = futures::try_join!(send, transaction.write(vec![receiver.boxed()]))?;
        transaction.commit("WRITE", Default::default()).await?;
        Ok(rows)
    }

    async fn next_rows(&mut self, most: usize) -> Result<Option<RecordBatch>> {
        let batch = match self.remainder.take() {
            Some(batch) => Some(batch),
            None => self.pending.try_next().await?,
        };
        Ok(batch.map(|batch| {
            let taken = most.min(batch.num_rows());
            self.remainder =
                (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            self.written += taken as u64;
            batch.slice(0, taken)
        }))
    }
}

/// Deletes each row of a table with this probability, and says how many went.
pub(super) async fn thin(location: &Location, share: f64, random: &mut StdRng) -> Result<u64> {
    let Some(table) = TableHandle::at(location).open().await? else { return Ok(0) };
    let splits = table.files().scan(Scan { positions: true, ..Scan::default() }).await?;
    let (mut batches, mut doomed) =
        (stream::iter(splits).flat_map(Split::read).boxed(), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let positions = batch.column(0).as_primitive::<UInt64Type>().values();
        doomed.extend(positions.iter().filter(|_| random.random_bool(share)));
    }
    let count = doomed.len() as u64;
    if count > 0 {
        let mut transaction = Transaction::update(&table)?;
        transaction.delete(doomed, Default::default()).await?;
        transaction.commit("DELETE", Default::default()).await?;
    }
    Ok(count)
}
