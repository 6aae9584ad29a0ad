use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{AsArray, BooleanArray, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use atoll_lake::{Error, KeySet, Layout, Metrics, Predicate, RowFilter, Scan};
use itertools::Itertools;

use crate::support::*;

/// Keeps the multiples of `of`, answers NULL for the rest, and counts the rows that it is shown.
struct Multiples {
    column: Vec<String>,
    of: i64,
    seen: AtomicUsize,
}

fn multiples(column: &str, of: i64) -> Arc<Multiples> {
    Arc::new(Multiples { column: names(&[column]), of, seen: AtomicUsize::new(0) })
}

impl RowFilter for Multiples {
    fn columns(&self) -> &[String] {
        &self.column
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        self.seen.fetch_add(batch.num_rows(), Ordering::Relaxed);
        let values = batch.column(0).as_primitive::<Int64Type>().values();
        Ok(BooleanArray::new(
            vec![true; values.len()].into(),
            Some(values.iter().map(|v| v % self.of == 0).collect()),
        ))
    }
}

fn keys(values: &[i64]) -> Predicate {
    let keys = KeySet::new(&[longs(values.to_vec())], &DataType::Int64, false).unwrap();
    Predicate::Keys { column: "k".into(), keys: Arc::new(keys) }
}

/// Scatters the values, so that the file is too large to come whole with its footer.
fn scatter(k: i64) -> i64 {
    k * k * 7919 % 1_000_003
}

#[tokio::test]
async fn filters_apply_in_order_and_never_see_a_deleted_row() {
    let (_folder, disk) = on_disk();
    let all = (0..140_000).map(|k| (k, scatter(k))).collect_vec();
    for location in [disk, in_memory()] {
        let table =
            change(&create(&location, &all, VECTORS).await, |(k, _)| k % 11 == 0, &[]).await;
        for (first, second) in [(1, 1), (2, 3), (1, 500), (1000, 2), (2_000_000, 1)] {
            let filters = [multiples("v", first), multiples("k", second), multiples("v", 2)];
            let scan = Scan {
                columns: names(&["k", "v"]),
                filters: filters.iter().map(|filter| filter.clone() as _).collect(),
                ..Scan::default()
            };
            let batches = read(&table.files(), scan).await.unwrap();

            let after_first =
                all.iter().filter(|(k, v)| k % 11 != 0 && v % first == 0).copied().collect_vec();
            assert_eq!(filters[1].seen.load(Ordering::Relaxed), after_first.len());
            let expected = after_first
                .into_iter()
                .filter(|(k, v)| k % second == 0 && v % 2 == 0)
                .collect_vec();
            assert_eq!(batches.iter().flat_map(rows_of).collect_vec(), expected);
            assert!(batches.iter().all(|batch| (1..=8192).contains(&batch.num_rows())));
        }
    }
}

#[tokio::test]
async fn a_set_of_keys_skips_files_row_groups_and_pages() {
    let (_folder, disk) = on_disk();
    for location in [disk, in_memory()] {
        let shuffled = (0..200_000).map(|k| k * 7 % 200_000).map(|k| (k, scatter(k))).collect_vec();
        let layout = Layout { cluster_by: names(&["k"]), ..Layout::default() };
        let table = create_with(&location, batch(&shuffled), layout, &[]).await.unwrap();
        let table = append(&append(&table, &[(300_000, 0)]).await, &[(400_000, 0)]).await;
        assert_eq!(table.files().range("k"), Some((0.0, 400_000.0)));

        let metrics = Arc::new(Metrics::default());
        let predicate = keys(&[5, 100_000, 400_000]);
        let scan = Scan {
            columns: names(&["k", "v"]),
            predicate,
            metrics: metrics.clone(),
            ..Scan::default()
        };
        let found =
            read(&table.files(), scan).await.unwrap().iter().flat_map(rows_of).collect_vec();
        assert!(
            [(5, scatter(5)), (100_000, scatter(100_000)), (400_000, 0)]
                .iter()
                .all(|row| found.contains(row))
        );
        assert_eq!((metrics.files_read(), metrics.rows_scanned()), (2, 2 * 8192 + 1));
        assert!(metrics.bytes_read() < table.files().bytes() / 2);
    }
}

#[tokio::test]
async fn ranges_and_null_tests_prune_at_their_very_edges() {
    let table = create(&in_memory(), &[(10, 0), (20, 0)], &[]).await;
    let range = |low: Bound<i64>, high: Bound<i64>| Predicate::Range {
        column: "k".into(),
        low: low.map(|bound| longs([bound])),
        high: high.map(|bound| longs([bound])),
    };
    for (predicate, files) in [
        (range(Bound::Included(20), Bound::Unbounded), 1),
        (range(Bound::Excluded(20), Bound::Unbounded), 0),
        (range(Bound::Unbounded, Bound::Included(10)), 1),
        (range(Bound::Unbounded, Bound::Excluded(10)), 0),
        (Predicate::IsNull("k".into()), 0),
        (Predicate::IsNotNull("k".into()), 1),
        (Predicate::Or(vec![keys(&[9, 21]), keys(&[15])]), 1),
        (Predicate::And(vec![keys(&[9, 21]), keys(&[15])]), 0),
        (keys(&[]), 0),
    ] {
        assert_eq!(table.files().prune(&predicate).len(), files, "{predicate:?}");
    }
}

#[tokio::test]
async fn a_filter_may_name_a_partition_column_and_the_output_may_be_empty() {
    let layout = Layout { partition_by: names(&["k"]), ..Layout::default() };
    let table =
        create_with(&in_memory(), batch(&[(1, 1), (2, 2), (2, 3)]), layout, &[]).await.unwrap();
    let batches =
        read(&table.files(), Scan { filters: vec![multiples("k", 2)], ..Scan::default() })
            .await
            .unwrap();
    assert_eq!(
        batches.iter().map(|batch| (batch.num_columns(), batch.num_rows())).collect_vec(),
        [(0, 2)]
    );
}

#[tokio::test]
async fn a_few_survivors_do_not_keep_whole_pages_alive() {
    let texts = StringViewArray::from_iter_values((0..20_000).map(|k| format!("{k:0100}")));
    let batch = batch_of([("k", longs(0..20_000)), ("text", Arc::new(texts))]);
    let table = create_with(&in_memory(), batch, Layout::default(), &[]).await.unwrap();
    let scan =
        Scan { columns: names(&["text"]), filters: vec![multiples("k", 1000)], ..Scan::default() };
    let batches = read(&table.files(), scan).await.unwrap();
    assert_eq!(batches[0].num_rows(), 20);
    assert!(batches[0].get_array_memory_size() < 10_000);
}

#[tokio::test]
async fn a_damaged_or_missing_file_is_named() {
    let (folder, location) = on_disk();
    create(&location, &[(1, 1)], &[]).await;
    let name = files_in(folder.path(), ".parquet").remove(0);
    let path = folder.path().join(&name);
    let size = std::fs::read(&path).unwrap().len();
    let failure = async || read(&open(&location).await.files(), Scan::default()).await.unwrap_err();
    for content in [vec![0; size], vec![0; size / 2]] {
        std::fs::write(&path, content).unwrap();
        assert!(matches!(failure().await, Error::Corrupt { path, .. } if path.ends_with(&name)));
    }
    std::fs::remove_file(&path).unwrap();
    assert!(matches!(failure().await, Error::FileMissing { path } if path.ends_with(&name)));
}
