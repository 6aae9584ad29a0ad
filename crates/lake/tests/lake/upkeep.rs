use atoll_lake::{Error, Layout, Retention, Transaction, Version};
use chrono::TimeDelta;
use itertools::Itertools;

use crate::changes::check_change;
use crate::support::*;

#[tokio::test]
async fn a_private_table_stays_small_and_keeps_the_versions_asked_for() {
    let (folder, location) = on_disk();
    let mut table = create(&location, &[], VECTORS).await;
    for k in 0..120 {
        let (old, old_rows) = (table.version(), rows(&table.files()).await);
        table = change(&table, |(other, _)| other == k - 15, &[(k, 0), (k + 1000, 0)])
            .await
            .compact()
            .await
            .unwrap();
        table.checkpoint_and_vacuum(Retention::Since(old)).await.unwrap();
        if k % 7 == 0 {
            check_change(&open(&location).await, old, &old_rows, &rows(&table.files()).await).await;
        }
        assert!(table.files().len() < 8);
        assert!(files_in(folder.path(), ".parquet").len() < 30);
        assert!(files_in(&folder.path().join("_delta_log"), "").len() < 30);
    }
    assert!(matches!(
        open(&location).await.at(Version(5)).await,
        Err(Error::HistoryUnavailable { .. })
    ));
}

#[tokio::test]
async fn removed_files_and_commits_stay_as_long_as_the_table_asks() {
    let at_once = [
        ("delta.deletedFileRetentionDuration", "interval 0 hours"),
        ("delta.logRetentionDuration", "0 days"),
    ];
    let nonsense = at_once.map(|(name, _)| (name, "a while"));
    for (properties, kept) in [(&[][..], 11), (&nonsense, 11), (&at_once, 1)] {
        let (folder, location) = on_disk();
        let mut table = create(&location, &[(0, 0)], properties).await;
        for k in 1..=10 {
            table = change(&table, |_| true, &[(k, 0)]).await;
            table.checkpoint_and_vacuum(Retention::TableProperties).await.unwrap();
        }
        assert_eq!(files_in(folder.path(), ".parquet").len(), kept);
        assert_eq!(files_in(&folder.path().join("_delta_log"), ".json").len(), kept);
        assert_eq!(rows(&open(&location).await.files()).await, [(10, 0)]);
    }
}

#[tokio::test]
async fn orphans_go_but_not_the_files_of_a_writer_at_work_or_of_anyone_else() {
    let (folder, location) = on_disk();
    let table = create(&location, &[(0, 0)], &[("delta.checkpointInterval", "1")]).await;
    std::mem::forget(edit(&table, |_| false, &[(-1, 0)]).await.unwrap());
    let table = append(&table, &[(1, 0)]).await;
    let at_work = edit(&table, |_| false, &[(2, 0)]).await.unwrap();
    location.create("notes.parquet", "mine".into()).await.unwrap();
    for name in ["_atoll", "nested"] {
        create(&location.join(name), &[(9, 9)], &[]).await;
    }

    assert_eq!(files_in(folder.path(), ".parquet").len(), 5);
    table.checkpoint_and_vacuum(Retention::Since(table.version())).await.unwrap();
    assert_eq!(files_in(folder.path(), ".parquet").len(), 4);
    assert_eq!(rows(&commit(at_work).await.unwrap().files()).await, [(0, 0), (1, 0), (2, 0)]);
    for name in ["_atoll", "nested"] {
        assert_eq!(rows(&open(&location.join(name)).await.files()).await, [(9, 9)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn delta_rs_reads_our_checkpoints_and_we_read_its() {
    let (folder, location) = on_disk();
    let layout = Layout { partition_by: names(&["v"]), ..Layout::default() };
    let mut table =
        create_with(&location, batch(&(0..100).map(|k| (k, k % 2)).collect_vec()), layout, VECTORS)
            .await
            .unwrap();
    let mut transaction = Transaction::update(&table).unwrap();
    transaction.set_transaction("app", 42);
    table = commit(transaction).await.unwrap();
    for k in 0..10 {
        table = change(&table, |row| row.0 == k, &[(-k, 2)]).await;
        table.checkpoint_and_vacuum(Retention::Since(table.version())).await.unwrap();
    }

    let theirs =
        deltalake::open_table(url::Url::from_directory_path(folder.path()).unwrap()).await.unwrap();
    assert_eq!(theirs.get_file_uris().unwrap().count(), table.files().len());
    assert_eq!(
        theirs.snapshot().unwrap().transaction_version(&*theirs.log_store(), "app").await.unwrap(),
        Some(42)
    );

    deltalake::checkpoints::create_checkpoint(&theirs, None).await.unwrap();
    let log = folder.path().join("_delta_log");
    files_in(&log, ".json").iter().for_each(|name| std::fs::remove_file(log.join(name)).unwrap());
    let reopened = open(&location).await;
    assert_eq!((reopened.version(), reopened.transaction("app")), (table.version(), Some(42)));
    assert_eq!(rows(&reopened.files()).await, rows(&table.files()).await);
    assert_eq!(append(&reopened, &[(1, 1)]).await.version(), Version(12));
}

#[tokio::test]
async fn optimize_and_vacuum_act_at_once() {
    let (folder, location) = on_disk();
    let table =
        append(&create(&location, &[(1, 1)], &[]).await, &[(2, 2)]).await.optimize().await.unwrap();
    assert_eq!((table.files().len(), table.optimize().await.unwrap().version()), (1, Version(2)));
    assert!(table.vacuum(None, false).await.unwrap().is_empty());
    for (dry_run, left) in [(true, 3), (false, 1)] {
        assert_eq!(table.vacuum(Some(TimeDelta::zero()), dry_run).await.unwrap().len(), 2);
        assert_eq!(files_in(folder.path(), ".parquet").len(), left);
    }
    assert_eq!(rows(&open(&location).await.files()).await, [(1, 1), (2, 2)]);
}

#[tokio::test]
async fn history_tells_when_a_change_is_at_risk() {
    let first = create(&in_memory(), &[(1, 1)], &[]).await;
    let appended = append(&first, &[(2, 2)]).await;
    let deleted = change(&appended, |(k, _)| k == 1, &[]).await;
    for (table, days) in [(&appended, 30), (&deleted, 7)] {
        let expected = table.committed_at().unwrap() + TimeDelta::days(days);
        let backlog = table.backlog(Version(0)).await.unwrap();
        assert_eq!((backlog.since, backlog.expires), (appended.committed_at(), Some(expected)));
    }

    let history = deleted.history().await.unwrap();
    assert_eq!(history.iter().map(|entry| entry.version.0).collect_vec(), [2, 1, 0]);
    assert_eq!(deleted.at_time(history[0].timestamp).await.unwrap().version(), Version(2));
    assert!(deleted.at_time(history[2].timestamp - TimeDelta::seconds(1)).await.is_err());
}

/// A table whose log starts at version 1,000, with a checkpoint there and one at 1,010.
async fn with_a_long_log() -> (tempfile::TempDir, atoll_lake::Location) {
    let (folder, location) = on_disk();
    let table = create(&location, &[(0, 0)], &[("delta.checkpointInterval", "1")]).await;
    append(&table, &[(0, 1)]).await.checkpoint().await.unwrap();
    let log = folder.path().join("_delta_log");
    std::fs::remove_file(log.join(format!("{:020}.json", 0))).unwrap();
    for kind in ["json", "checkpoint.parquet"] {
        let name = |version| log.join(format!("{version:020}.{kind}"));
        std::fs::rename(name(1), name(1000)).unwrap();
    }
    let mut table = open(&location).await;
    for k in 1..=15 {
        table = append(&table, &[(k, 0)]).await;
        if k == 10 {
            table.checkpoint().await.unwrap();
        }
    }
    (folder, location)
}

#[tokio::test]
async fn a_long_log_is_read_whole_whatever_its_last_checkpoint_says() {
    let damages = [
        ("_last_checkpoint", r#"{"version":1010}"#),
        ("_last_checkpoint", r#"{"version":1000}"#),
        ("_last_checkpoint", r#"{"version":1012}"#),
        ("_last_checkpoint", r#"{"version":9223372036854775807}"#),
        ("_last_checkpoint", "{"),
        ("00000000000000001010.checkpoint.parquet", "torn"),
    ];
    for (name, content) in damages {
        let (folder, location) = with_a_long_log().await;
        std::fs::write(folder.path().join("_delta_log").join(name), content).unwrap();
        let table = open(&location).await;
        assert_eq!((table.version(), rows(&table.files()).await.len()), (Version(1015), 17));
        for (version, count) in [(1003, 5), (1012, 14)] {
            assert_eq!(rows(&table.at(Version(version)).await.unwrap().files()).await.len(), count);
        }
    }
}

#[tokio::test]
async fn a_lost_commit_is_not_taken_for_the_end_of_a_long_log() {
    let (folder, location) = with_a_long_log().await;
    for version in [1012, 1013] {
        std::fs::remove_file(folder.path().join(format!("_delta_log/{version:020}.json"))).unwrap();
    }
    let opened = atoll_lake::TableHandle::at(&location).open().await;
    assert!(matches!(opened, Err(Error::Corrupt { .. })));
}
