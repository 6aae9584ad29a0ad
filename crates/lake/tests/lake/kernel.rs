//! Atoll's replay of a log, held against the Delta kernel's, on random histories that both write to.

use std::sync::Arc;

use arrow::array::RecordBatch;
use atoll_lake::{Layout, Retention, Snapshot, Transaction, Version};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel_engine::DefaultEngineBuilder;
use delta_kernel_engine::executor::tokio::TokioMultiThreadExecutor;
use itertools::Itertools;
use object_store::local::LocalFileSystem;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use url::Url;

use crate::support::*;

/// The rows of a version as the kernel reads them. It may leave a checkpoint there.
async fn their_rows(table: &Snapshot, checkpoints: bool) -> Vec<Row> {
    let url = Url::from_directory_path(table.location().local_path().unwrap()).unwrap();
    let version = table.version().0 as u64;
    let read = move || {
        let executor = TokioMultiThreadExecutor::new(tokio::runtime::Handle::current());
        let engine = DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new()))
            .with_task_executor(Arc::new(executor));
        let engine = Arc::new(engine.build());
        let table =
            delta_kernel::Snapshot::builder_for(url).at_version(version).build(&*engine).unwrap();
        if checkpoints {
            table.checkpoint(&*engine, None).unwrap();
        }
        let parts = table.scan_builder().build().unwrap().execute(engine).unwrap();
        let batches = parts.map(|part| {
            RecordBatch::from(ArrowEngineData::try_from_engine_data(part.unwrap()).unwrap())
        });
        batches.flat_map(|batch| rows_of(&batch)).sorted().collect()
    };
    tokio::task::spawn_blocking(read).await.unwrap()
}

/// Gives a new table features that only the kernel writes.
fn add_features(table: &Snapshot) {
    let file = table.location().local_path().unwrap().join("_delta_log/00000000000000000000.json");
    let edit = |line: &str| {
        let mut action: Value = serde_json::from_str(line).unwrap();
        if let Some(features) =
            action.pointer_mut("/protocol/writerFeatures").and_then(Value::as_array_mut)
        {
            features
                .extend(["inCommitTimestamp", "rowTracking", "domainMetadata"].map(Value::from));
        } else if let Some(metadata) = action.get_mut("metaData") {
            metadata["configuration"]["delta.enableInCommitTimestamps"] = json!("true");
        } else if let Some(info) = action.get_mut("commitInfo") {
            info["inCommitTimestamp"] = info["timestamp"].clone();
        }
        action.to_string()
    };
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().lines().map(edit).join("\n"))
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn both_read_every_version_alike() {
    for seed in 0..6 {
        let (mut random, (_folder, location)) = (StdRng::seed_from_u64(seed), on_disk());
        let (is_kernels, properties) = (seed % 3 == 2, if seed % 3 == 0 { &[] } else { VECTORS });
        let layout =
            Layout { partition_by: names(&["v"][..(seed % 2) as usize]), ..Layout::default() };
        let mut table = create_with(&location, batch(&[]), layout, properties).await.unwrap();
        if is_kernels {
            add_features(&table);
            table = open(&location).await;
        }
        let (mut expected, mut history) = (Vec::new(), Vec::new());
        for _ in 0..24 {
            let (modulus, count) = (random.random_range(1..9), random.random_range(0..40));
            let added = (0..count)
                .map(|_| (random.random_range(0..500), random.random_range(0..3)))
                .collect_vec();
            let doomed = |row: Row| row.0 % modulus == 1;
            table = commit(
                edit_in(Transaction::edit(&table).unwrap(), &table, doomed, &added).await.unwrap(),
            )
            .await
            .unwrap();
            expected =
                expected.into_iter().filter(|row| !doomed(*row)).chain(added).sorted().collect();
            match random.random_range(0..3) {
                _ if is_kernels => table.checkpoint().await.unwrap(),
                0 => table = table.compact().await.unwrap(),
                _ => table.checkpoint_and_vacuum(Retention::TableProperties).await.unwrap(),
            }
            assert_eq!(
                their_rows(&table, random.random_ratio(1, 6)).await,
                expected,
                "seed {seed}"
            );
            table = open(&location).await;
            history.push((table.version().0, expected.clone()));
        }
        for (version, expected) in history {
            assert_eq!(
                rows(&table.at(Version(version)).await.unwrap().files()).await,
                expected,
                "seed {seed}"
            );
        }
    }
}
