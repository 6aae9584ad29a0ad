use atoll_lake::{Error, Layout, Snapshot, TableHandle, Transaction, Version};
use itertools::Itertools;
use rand::prelude::*;

use crate::support::*;

/// Checks the change from a version whose rows were `old` to `table`, whose rows are `new`.
pub(crate) async fn check_change(table: &Snapshot, since: Version, old: &[Row], new: &[Row]) {
    let change = table.change_since(since).await.unwrap();
    assert_eq!(rows(&change.before).await, old, "before, from {since} to {table:?}");
    let sum = |a: &[Row], b: Vec<Row>| a.iter().copied().chain(b).sorted().collect_vec();
    assert_eq!(
        sum(old, rows(&change.added).await),
        sum(new, rows(&change.removed).await),
        "from {since} to {table:?}"
    );
}

#[tokio::test]
async fn any_two_versions_of_a_random_history_differ_by_their_change() {
    for seed in 0..4 {
        let mut random = StdRng::seed_from_u64(seed);
        let location = in_memory();
        let layout = Layout {
            partition_by: names(&["v"][..usize::from(seed == 3)]),
            cluster_by: names(&["k"]),
        };
        let properties = if seed % 2 == 1 { VECTORS } else { &[] };
        let mut table =
            create_with(&location, batch(&[]), layout.clone(), properties).await.unwrap();
        let mut history = vec![Vec::new()];
        while history.len() < 30 {
            let mut held: Vec<Row> = history.last().unwrap().clone();
            let added = (0..random.random_range(0..9))
                .map(|_| (random.random_range(0..40), random.random_range(0..2)));
            let added = added.collect_vec();
            if random.random_ratio(1, 25) {
                let definition = definition(&batch(&[]), layout.clone(), properties);
                let mut transaction =
                    TableHandle::at(&location).replace(Some(&table), definition).unwrap();
                transaction.write(streams(batch(&added))).await.unwrap();
                table = commit(transaction).await.unwrap();
                held.clear();
            } else {
                let doomed = random.random_range(0..25);
                table = change(&table, |(k, _)| k % 20 == doomed, &added).await;
                held.retain(|(k, _)| k % 20 != doomed);
            }
            table = table.compact().await.unwrap();
            table.checkpoint_and_vacuum(atoll_lake::Retention::TableProperties).await.unwrap();
            history.resize(
                table.version().0 as usize + 1,
                held.into_iter().chain(added).sorted().collect(),
            );
        }

        let table = open(&location).await;
        for _ in 0..12 {
            let (from, to) = (0..history.len())
                .choose_multiple(&mut random, 2)
                .into_iter()
                .sorted()
                .collect_tuple()
                .unwrap();
            let later = table.at(Version(to as i64)).await.unwrap();
            assert_eq!(rows(&later.files()).await, history[to]);
            assert_eq!(later.files().rows(), history[to].len() as u64);
            check_change(&later, Version(from as i64), &history[from], &history[to]).await;
        }
    }
}

#[tokio::test]
async fn a_new_deletion_vector_yields_only_the_rows_that_it_adds() {
    let location = in_memory();
    let first = create(&location, &(0..10_000).map(|k| (k, 0)).collect_vec(), VECTORS).await;
    let second = change(&first, |(k, _)| k % 5 == 0, &[]).await;
    change(&second, |(k, _)| k == 7, &[]).await;
    assert!(location.children().await.unwrap().iter().any(|name| name.ends_with(".bin")));

    let change = open(&location).await.change_since(second.version()).await.unwrap();
    assert!(change.added.is_empty());
    assert_eq!(rows(&change.removed).await, [(7, 0)]);
}

#[tokio::test]
async fn a_compaction_is_no_change_and_its_inputs_are_not_needed() {
    let (folder, location) = on_disk();
    let mut table = create(&location, &[(0, 0)], &[]).await;
    for k in 1..8 {
        table = append(&table, &[(k, 0)]).await;
    }
    let (old, old_files) = (rows(&table.files()).await, files_in(folder.path(), ".parquet"));
    let compacted = table.compact().await.unwrap();
    assert_eq!(compacted.files().len(), 1);
    assert!(compacted.change_since(table.version()).await.unwrap().is_empty());

    old_files.iter().for_each(|name| std::fs::remove_file(folder.path().join(name)).unwrap());
    append(&compacted, &[(8, 0)]).await;
    check_change(&open(&location).await, table.version(), &old, &[&old[..], &[(8, 0)]].concat())
        .await;
}

#[tokio::test]
async fn a_version_that_the_table_never_had_is_unavailable() {
    let table = create(&in_memory(), &[(1, 1)], &[]).await;
    for version in [Version(-1), Version(1), Version(i64::MAX)] {
        assert!(!table.follows(version).await.unwrap());
        assert!(matches!(table.at(version).await, Err(Error::HistoryUnavailable { .. })));
        assert!(matches!(table.change_since(version).await, Err(Error::HistoryUnavailable { .. })));
    }
}

#[tokio::test]
async fn another_engine_is_not_left_to_rewrite_the_files_of_a_table_with_a_feed() {
    let (folder, location) = on_disk();
    let table =
        create(&location, &[(1, 1), (2, 2), (3, 3)], &[("delta.enableChangeDataFeed", "true")])
            .await;
    let mut transaction = Transaction::update(&table).unwrap();
    assert!(transaction.delete_for_rewrite(vec![1], &Default::default()).await.unwrap().is_empty());
    transaction.write(streams(batch(&[(4, 4)]))).await.unwrap();
    let next = commit(transaction).await.unwrap();
    assert_eq!(rows(&next.files()).await, [(1, 1), (3, 3), (4, 4)]);
    assert_eq!(files_in(&folder.path().join("_change_data"), ".parquet").len(), 1);
    let change = next.change_since(table.version()).await.unwrap();
    assert_eq!(
        (rows(&change.removed).await, rows(&change.added).await),
        (vec![(2, 2)], vec![(4, 4)])
    );
}
