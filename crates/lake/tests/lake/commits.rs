use std::sync::Arc;

use atoll_lake::{
    Error, Layout, Location, Result, Retention, Snapshot, TableHandle, Transaction, Version,
};
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::faulty_store::{Fault, FaultyStore};
use crate::support::*;

#[tokio::test]
async fn of_two_writers_one_wins_and_the_other_leaves_nothing() {
    let (folder, location) = on_disk();
    let table = create(&location, &[(1, 1)], &[]).await;
    let loser = edit(&table, |_| true, &[(2, 2)]).await.unwrap();
    append(&table, &[(3, 3)]).await;
    assert!(matches!(commit(loser).await, Err(Error::Conflict { version: Version(1), .. })));
    let second_creator = create_with(&location, batch(&[(4, 4)]), Layout::default(), &[]).await;
    assert!(matches!(second_creator, Err(Error::Conflict { .. })));
    assert_eq!(rows(&open(&location).await.files()).await, [(1, 1), (3, 3)]);
    assert_eq!(files_in(folder.path(), ".parquet").len(), 2);
}

#[tokio::test]
async fn a_writer_that_slept_through_a_log_clean_up_does_not_win() {
    let location = in_memory();
    let creator = TableHandle::at(&location)
        .replace(None, definition(&batch(&[]), Layout::default(), &[]))
        .unwrap();
    let mut table = create(&location, &[(0, 0)], &[]).await;
    let sleeper = edit(&table, |_| false, &[(-1, -1)]).await.unwrap();
    for k in 1..=10 {
        table = append(&table, &[(k, 0)]).await;
    }
    table.checkpoint_and_vacuum(Retention::Since(table.version())).await.unwrap();
    let log = location.join("_delta_log").children().await.unwrap();
    assert_eq!(log.iter().filter(|name| !name.starts_with('_')).count(), 2, "{log:?}");

    assert!(matches!(commit(sleeper).await, Err(Error::Conflict { .. })));
    assert!(matches!(commit(creator).await, Err(Error::Conflict { .. })));
    assert_eq!(location.join("_delta_log").children().await.unwrap(), log);
}

#[tokio::test]
async fn a_writer_does_not_commit_to_a_table_that_was_made_again() {
    let location = in_memory();
    let sleeper =
        edit(&create(&location, &[(1, 1)], &[]).await, |_| false, &[(2, 2)]).await.unwrap();
    location.remove_all().await.unwrap();
    create(&location, &[(3, 3)], &[]).await;
    assert!(matches!(commit(sleeper).await, Err(Error::Conflict { .. })));
    assert_eq!(rows(&open(&location).await.files()).await, [(3, 3)]);
}

#[tokio::test]
async fn an_error_in_a_stream_passes_through_and_no_file_stays() {
    let (folder, location) = on_disk();
    let table = create(&location, &[], &[]).await;
    let mut transaction = Transaction::update(&table).unwrap();
    let failing = stream::iter([Err(Error::External("division by zero".into()))]).boxed();
    let outcome =
        transaction.write(streams(batch(&[(1, 1)])).into_iter().chain([failing]).collect()).await;
    assert_eq!(outcome.unwrap_err().to_string(), "division by zero");
    drop(transaction);
    assert!(files_in(folder.path(), ".parquet").is_empty());
}

#[tokio::test]
async fn overwriting_keeps_the_id_and_asks_for_the_lowest_protocol() {
    let location = in_memory();
    let log = async |version: i64| {
        let content = location
            .join("_delta_log")
            .read(&format!("{version:020}.json"))
            .await
            .unwrap()
            .unwrap();
        String::from_utf8(content.to_vec()).unwrap()
    };
    let overwrite = async |table: &Snapshot, properties| {
        let definition = definition(&batch(&[]), Layout::default(), properties);
        commit(TableHandle::at(&location).replace(Some(table), definition).unwrap()).await.unwrap()
    };
    let first = create(&location, &[(1, 1)], &[]).await;
    assert!(log(0).await.contains(r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}"#));
    let second = overwrite(&first, &[]).await;
    assert!(!log(1).await.contains("metaData") && !log(1).await.contains("protocol"));
    let third = overwrite(&second, VECTORS).await;
    assert!(log(2).await.contains(r#""readerFeatures":["deletionVectors"]"#));
    assert_eq!((third.id(), third.files().len()), (first.id(), 0));
}

#[tokio::test]
async fn a_table_gains_columns_in_place_but_loses_none() {
    let table = create(&in_memory(), &[(1, 1)], &[("delta.columnMapping.mode", "name")]).await;
    assert!(table.properties().is_empty());
    let wider = batch_of([("k", longs([2])), ("v", longs([2])), ("w", longs([2]))]);
    let mut transaction =
        Transaction::alter(&table, definition(&wider, Layout::default(), &[])).unwrap();
    transaction.write(streams(wider)).await.unwrap();
    let table = commit(transaction).await.unwrap();
    assert_eq!(read_texts(&table.files(), &["k", "w"]).await, ["1|NULL", "2|2"]);
    let refusal =
        Transaction::alter(&table, definition(&batch(&[]), Layout::default(), &[])).err().unwrap();
    assert!(refusal.to_string().contains("column `w`"));
}

#[tokio::test]
async fn deleting_twice_from_one_file_deletes_both_times() {
    for properties in [&[], VECTORS] {
        let table = create(&in_memory(), &(0..6).map(|k| (k, 0)).collect_vec(), properties).await;
        let mut transaction = edit(&table, |(k, _)| k == 1, &[]).await.unwrap();
        transaction.delete(vec![4, 4], Arc::default()).await.unwrap();
        assert!(matches!(
            transaction.delete(vec![6], Arc::default()).await,
            Err(Error::Invalid(_))
        ));
        assert_eq!(
            rows(&commit(transaction).await.unwrap().files()).await,
            [(0, 0), (2, 0), (3, 0), (5, 0)]
        );
    }
}

#[tokio::test]
async fn an_append_only_table_keeps_its_rows() {
    let table = create(&in_memory(), &[(1, 1)], &[("delta.appendOnly", "true")]).await;
    let refusal = commit(edit(&table, |_| true, &[]).await.unwrap()).await.unwrap_err();
    assert!(refusal.to_string().contains("delta.appendOnly"));
}

/// Moves one row, records that it did, and does the upkeep. Does not move it twice.
async fn step(location: &Location) -> Result<()> {
    let mut table = TableHandle::at(location).open().await?.unwrap();
    if table.transaction("step").is_none() {
        let mut transaction = edit(&table, |(k, _)| k == 0, &[(100, 0)]).await?;
        transaction.set_transaction("step", 1);
        table = commit(transaction).await?;
    }
    let table = table.compact().await?;
    table.checkpoint_and_vacuum(Retention::Since(table.version())).await
}

#[tokio::test]
async fn whichever_call_fails_the_table_is_the_old_one_or_the_new_one() {
    let old = (0..8).map(|k| (k, 0)).collect_vec();
    let new = [&old[1..], &[(100, 0)]].concat();
    let prepared = FaultyStore::default();
    let mut table =
        create(&prepared.location(), &old[..2], &[("delta.checkpointInterval", "2")]).await;
    for row in &old[2..] {
        table = append(&table, &[*row]).await;
    }
    for fault in FaultyStore::FAULTS {
        for call in 0.. {
            let store = prepared.fork();
            let location = store.location();
            store.arm(call, fault);
            let outcome = step(&location).await;
            let was_reached = store.disarm();
            let table = open(&location).await;
            let is_new = table.transaction("step").is_some();
            assert_eq!(
                &rows(&table.files()).await,
                if is_new { &new } else { &old },
                "{fault:?} call {call}"
            );
            assert!(is_new || outcome.is_err());

            step(&location).await.unwrap();
            assert_eq!(rows(&open(&location).await.files()).await, new, "{fault:?} call {call}");
            if !was_reached {
                assert!(outcome.is_ok() && call > 40);
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_recognised() {
    let store = FaultyStore::default();
    let transaction =
        edit(&create(&store.location(), &[], &[]).await, |_| false, &[(1, 1)]).await.unwrap();
    // The first call looks at the previous commit, and the second creates this one.
    store.arm(1, Fault::After);
    assert_eq!(commit(transaction).await.unwrap().version(), Version(1));
    assert!(store.disarm());
}

#[tokio::test]
async fn a_commit_that_is_known_to_be_made_is_no_error() {
    let store = FaultyStore::default();
    let transaction =
        edit(&create(&store.location(), &[], &[]).await, |_| false, &[(1, 1)]).await.unwrap();
    // The third call looks at the previous commit again.
    store.arm(2, Fault::Fatal);
    assert_eq!(commit(transaction).await.unwrap().version(), Version(1));
    assert!(store.disarm());
}

#[tokio::test]
async fn a_commit_that_may_have_been_made_says_so() {
    let store = FaultyStore::default();
    let transaction =
        edit(&create(&store.location(), &[], &[]).await, |_| false, &[(1, 1)]).await.unwrap();
    store.arm(1, Fault::Fatal);
    assert!(matches!(
        commit(transaction).await,
        Err(Error::CommitUnconfirmed { version: Version(1), .. })
    ));
    store.disarm();
    assert_eq!(rows(&open(&store.location()).await.files()).await, [(1, 1)]);
}

#[tokio::test]
async fn a_drop_that_fails_on_an_object_store_leaves_the_log_for_last() {
    let prepared = FaultyStore::default();
    append(&create(&prepared.location(), &[(1, 1)], &[]).await, &[(2, 2)]).await;
    for call in 0.. {
        let store = prepared.fork();
        store.arm(call, Fault::Fatal);
        let outcome = store.location().remove_all().await;
        store.disarm();
        let left = store.location().children().await.unwrap();
        assert!(left.is_empty() || left.contains(&"_delta_log".into()), "call {call}: {left:?}");
        if outcome.is_ok() {
            assert!(left.is_empty() && call > 4);
            break;
        }
    }
}
