//! An Iceberg table that Spark wrote, beside the rows that Spark read from each snapshot.
//!
//! Its history is `evolving` in `tests/interop/histories.py`, and `make_fixture.py` there writes
//! it.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::DataType;
use atoll_lake::{
    Error, Files, KeySet, Location, Predicate, Snapshot, TableHandle, Transaction, Version,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

fn fixture() -> Location {
    Location::parse("tests/iceberg", Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Each version in the order made, with its sorted rows.
fn snapshots() -> Vec<(Version, Vec<String>)> {
    let parse = |line: &str| {
        let mut words = line.split(' ');
        (Version(words.next().unwrap().parse().unwrap()), words.map(str::to_owned).collect())
    };
    include_str!("../iceberg/snapshots.txt").lines().map(parse).collect()
}

async fn rows(files: &Files) -> Vec<String> {
    read_texts(files, &["id", "v"]).await
}

async fn check_change(table: &Snapshot, (since, old): &(Version, Vec<String>), new: &[String]) {
    let change = table.change_since(*since).await.unwrap();
    assert_eq!(&rows(&change.before).await, old, "before, from {since} to {table:?}");
    let sum = |a: &[String], b: Vec<String>| a.iter().cloned().chain(b).sorted().collect_vec();
    assert_eq!(
        sum(old, rows(&change.added).await),
        sum(new, rows(&change.removed).await),
        "from {since} to {table:?}"
    );
}

/// A copy of the table on an object store, with its metadata edited.
async fn edited(edit: impl Fn(&mut Value)) -> Location {
    let copy = in_memory();
    for file in fixture().files().await.unwrap() {
        let mut content = file
            .location
            .get_ranges(std::slice::from_ref(&(0..file.size)))
            .await
            .unwrap()
            .remove(0);
        if file.path.ends_with(".metadata.json") {
            let mut metadata = serde_json::from_slice(&content).unwrap();
            edit(&mut metadata);
            content = metadata.to_string().into();
        }
        let mut names = file.path.split('/');
        let name = names.next_back().unwrap();
        names
            .fold(copy.clone(), |folder, name| folder.join(name))
            .create(name, content)
            .await
            .unwrap();
    }
    copy
}

#[tokio::test]
async fn every_snapshot_and_every_change_between_two_agree_with_spark() {
    let (table, snapshots) = (open(&fixture()).await, snapshots());
    for (version, expected) in &snapshots {
        assert!(table.follows(*version).await.unwrap());
        let snapshot = table.at(*version).await.unwrap();
        assert_eq!(&rows(&snapshot.files()).await, expected);
        for old in &snapshots {
            check_change(&snapshot, old, expected).await;
        }
    }
}

#[tokio::test]
async fn deletes_yield_only_their_rows_and_a_compaction_nothing() {
    let (table, snapshots) = (open(&fixture()).await, snapshots());
    let step = async |to: usize| {
        table.at(snapshots[to].0).await.unwrap().change_since(snapshots[to - 1].0).await.unwrap()
    };
    let by_equality = step(4).await;
    assert!(by_equality.added.is_empty());
    assert_eq!(read_texts(&by_equality.removed, &["id"]).await, ["53", "7", "8"]);
    let by_vector = step(5).await;
    assert_eq!((by_vector.added.len(), by_vector.removed.rows()), (0, 9));
    assert!(step(7).await.is_empty());
}

#[tokio::test]
async fn old_files_are_read_and_pruned_with_the_current_schema() {
    let table = open(&fixture()).await.at(snapshots()[6].0).await.unwrap();
    let all = read_texts(&table.files(), &["id", "g", "day", "moment", "price", "stars"]).await;
    assert!(all.contains(&"1|g 1%/|1970-01-01|1970-01-01T00:00:01.000001Z|0.25|5".to_owned()));
    assert!(all.contains(&"7|g 1%/|1970-01-01|1970-01-01T00:00:07.000007Z|1.75|1".to_owned()));
    assert_eq!(table.column_identity("moment").unwrap(), "#5");

    let keys = Arc::new(KeySet::new(&[longs([339])], &DataType::Int64, false).unwrap());
    assert_eq!(table.files().prune(&Predicate::Keys { column: "id".into(), keys }).len(), 1);
    assert!(Transaction::update(&table).is_err());
}

#[tokio::test]
async fn an_expired_snapshot_is_unavailable_unless_only_rows_were_added_next() {
    let snapshots = snapshots();
    let expire = |count: usize| {
        move |metadata: &mut Value| {
            drop(metadata["snapshots"].as_array_mut().unwrap().drain(..count))
        }
    };
    let table = open(&edited(expire(1)).await).await;
    check_change(&table, &snapshots[1], &rows(&table.files()).await).await;
    let expires = table
        .at(snapshots[2].0)
        .await
        .unwrap()
        .committed_at()
        .map(|time| time + chrono::TimeDelta::days(5));
    assert_eq!(table.backlog(snapshots[1].0).await.unwrap().expires, expires);

    let table = open(&edited(expire(2)).await).await;
    assert!(matches!(
        table.change_since(snapshots[2].0).await,
        Err(Error::HistoryUnavailable { .. })
    ));
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_by_name() {
    let refusal =
        async |table: &Location| TableHandle::at(table).open().await.unwrap_err().to_string();
    assert!(
        refusal(&edited(|metadata| metadata["format-version"] = json!(4)).await)
            .await
            .contains("format version 4")
    );

    let table = edited(|_| {}).await;
    let folder = table.join("metadata");
    for name in folder.children().await.unwrap().iter().filter(|name| name.ends_with(".avro")) {
        let content = folder.read(name).await.unwrap().unwrap();
        folder.remove(name).await.unwrap();
        folder.create(name, content.slice(..content.len() - 20)).await.unwrap();
    }
    assert!(refusal(&table).await.contains(".avro: it is not a whole Avro file"));

    for name in ["00099-a.metadata.json", "00099-b.metadata.json"] {
        folder.create(name, "{}".into()).await.unwrap();
    }
    assert!(refusal(&table).await.contains("through its catalog"));
}
