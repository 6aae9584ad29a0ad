use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use atoll_lake::{
    Allowance, Files, IndexUse, Indexes, KeySet, LookupKeys, RowFilter, Scan, Split, TableVersions,
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::support::*;

struct Among(Vec<String>, Arc<KeySet>);

impl RowFilter for Among {
    fn columns(&self) -> &[String] {
        &self.0
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        Ok(self.1.contains(batch.column(0)).unwrap())
    }
}

async fn plan(files: &Files, keys: &[i64], index_use: &Arc<IndexUse>) -> Vec<Split> {
    let keys = Arc::new(KeySet::new(&[longs(keys.to_vec())], &DataType::Int64, false).unwrap());
    let scan = Scan {
        columns: names(&["k", "v"]),
        filters: vec![Arc::new(Among(names(&["k"]), keys.clone()))],
        index_use: Some(index_use.clone()),
        lookups: vec![LookupKeys { column: "k".into(), keys, share: 0.05, is_guess: false }],
        ..Scan::default()
    };
    files.scan(scan).await.unwrap()
}

async fn found(splits: Vec<Split>) -> Vec<Row> {
    let batches: Vec<_> = stream::iter(splits).flat_map(Split::read).try_collect().await.unwrap();
    batches.iter().flat_map(rows_of).sorted().collect()
}

/// Misses the keys as often as it takes to have their indexes built.
async fn indexed(files: &Files, keys: &[i64], folder: &Path) -> Arc<IndexUse> {
    let index_use = IndexUse::of(&Indexes::new(folder.into(), u64::MAX)).unwrap();
    for _ in 0..2 {
        found(plan(files, keys, &index_use).await).await;
        let until = Instant::now() + Duration::from_secs(3600);
        let allowance = Allowance { until, threads: 1, bytes_of_memory: usize::MAX };
        let table = TableVersions { before: files.clone(), now: files.clone() };
        index_use.build_missed(&[table], allowance).await.unwrap();
    }
    index_use
}

#[tokio::test]
async fn a_lookup_whose_indexes_vanish_once_it_is_planned_finds_each_row_once() {
    let ((_folder, location), indexes) = (on_disk(), tempfile::tempdir().unwrap());
    let all = (0..400_000).map(|v| (v * 7 % 100_000, v)).collect_vec();
    let table = create(&location, &all, VECTORS).await;
    let is_deleted = |(_, v): Row| v % 300 == 0;
    let files = change(&table, is_deleted, &[]).await.files();
    let keys = (0..100_000).step_by(20).collect_vec();
    let expected = all.into_iter().filter(|row| row.0 % 20 == 0 && !is_deleted(*row));
    let expected = expected.sorted().collect_vec();

    let index_use = indexed(&files, &keys, indexes.path()).await;
    let pieces = plan(&files, &keys, &index_use).await;
    assert!(pieces.len() > 1 && pieces.iter().all(Split::is_lookup));
    assert_eq!(found(pieces.clone()).await, expected);
    indexes.close().unwrap();
    assert_eq!(found(pieces).await, expected);
}
