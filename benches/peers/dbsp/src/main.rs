//! Usage: dbsp-peer QUERY STORAGE [CHECKPOINT]
//!
//! Keeps one query in memory, and obeys a line at a time:
//!
//! | Line | Answer |
//! |---|---|
//! | a folder with a CSV file for each table that gets rows | the view's change, as a weight and a row on each line; then `done` and the seconds that the circuit took, without the parsing |
//! | `checkpoint` | `done` and its id |

mod circuits;
mod tables;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use dbsp::Runtime;
use dbsp::circuit::{CircuitConfig, CircuitStorageConfig, StorageConfig, StorageOptions};
use dbsp::typed_batch::IndexedZSetReader;

#[global_allocator]
static ALLOCATOR: dbsp::mimalloc::MiMalloc = dbsp::mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [query, path, checkpoint @ ..] = &arguments[..] else { bail!("give a query and a folder") };
    // The storage is for checkpoints alone, since dbsp is fastest with its state in memory.
    let storage = CircuitStorageConfig::for_config(
        StorageConfig { path: path.clone(), cache: Default::default() },
        StorageOptions { min_storage_bytes: Some(usize::MAX), ..Default::default() },
    )?
    .with_init_checkpoint(checkpoint.first().map(|id| id.parse()).transpose()?);
    let workers = std::thread::available_parallelism()?.get();
    let (config, query) = (CircuitConfig::with_workers(workers), query.clone());
    let (mut circuit, (tables, output)) =
        Runtime::init_circuit(config.with_storage(Some(storage)), move |circuit| {
            let (view, tables) = circuits::build(circuit, &query)?;
            Ok((tables, view.accumulate_output()))
        })?;

    for line in std::io::stdin().lines() {
        let (line, mut spent) = (line?, Duration::ZERO);
        if line == "checkpoint" {
            println!("done {}", circuit.checkpoint().run()?.uuid);
            continue;
        }
        let mut files = tables.open(Path::new(&line))?;
        while let Some(feed) = files.next_rows()? {
            let start = std::time::Instant::now();
            feed.into_iter().for_each(|push| push());
            circuit.transaction()?;
            let change = output.concat().consolidate();
            spent += start.elapsed();
            change.iter().for_each(|(row, (), weight)| println!("{weight}|{row}"));
        }
        println!("done {}", spent.as_secs_f64());
    }
    Ok(())
}
