//! Fails each storage call of a refresh in turn, and checks the tables and the refresh after it.

#[path = "../../lake/tests/lake/faulty_store.rs"]
mod faulty_store;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use atoll_engine::Strategy;
use atoll_lake::{Definition, Layout, Location, Scan, Split, TableHandle};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use self::faulty_store::FaultyStore;
use crate::{Options, Project, Refreshed};

/// `means` keeps a hidden table, and writes a checkpoint each time. `doubled` reads it.
const MODELS: &str = "
    CREATE MATERIALIZED VIEW means TBLPROPERTIES ('delta.checkpointInterval' = '1')
    AS SELECT k, CAST(avg(v) AS BIGINT) AS v FROM t GROUP BY k;
    CREATE MATERIALIZED VIEW doubled AS SELECT k, v * 2 AS v FROM means";

type Pairs = &'static [(i64, i64)];

/// The rows of `t`, `means` and `doubled`.
const OLD: [Pairs; 3] =
    [&[(1, 2), (1, 4), (2, 5), (3, 7)], &[(1, 3), (2, 5), (3, 7)], &[(1, 6), (2, 10), (3, 14)]];
const NEW: [Pairs; 3] =
    [&[(1, 2), (1, 8), (3, 7), (4, 1)], &[(1, 5), (3, 7), (4, 1)], &[(1, 10), (3, 14), (4, 2)]];

async fn overwrite(table: &Location, rows: Pairs) {
    let column = |value: fn(&(i64, i64)) -> i64| {
        Arc::new(rows.iter().map(value).collect::<Int64Array>()) as ArrayRef
    };
    let batch =
        RecordBatch::try_from_iter([("k", column(|row| row.0)), ("v", column(|row| row.1))])
            .unwrap();
    let definition = Definition {
        schema: batch.schema(),
        layout: Layout::default(),
        properties: BTreeMap::new(),
    };
    let current = TableHandle::at(table).open().await.unwrap();
    let mut transaction = TableHandle::at(table).replace(current.as_ref(), definition).unwrap();
    transaction.write(vec![stream::iter([Ok(batch)]).boxed()]).await.unwrap();
    transaction.commit("WRITE", BTreeMap::new()).await.unwrap();
}

async fn rows(table: &Location) -> Option<Vec<(i64, i64)>> {
    let files = TableHandle::at(table).open().await.unwrap()?.files();
    let splits = files
        .scan(Scan { columns: vec!["k".into(), "v".into()], ..Scan::default() })
        .await
        .unwrap();
    let batches: Vec<_> = stream::iter(splits).flat_map(Split::read).try_collect().await.unwrap();
    let column = |batch: &RecordBatch, index| {
        batch.column(index).as_primitive::<Int64Type>().values().to_vec()
    };
    Some(
        batches
            .iter()
            .flat_map(|batch| column(batch, 0).into_iter().zip(column(batch, 1)))
            .sorted()
            .collect(),
    )
}

/// The strategy is strict, so that no recompute can hide damage.
async fn refresh(project: &Project, store: &FaultyStore) -> Vec<Refreshed> {
    let selection = project.relocated(store.location(), HashMap::new()).select(&[]).unwrap();
    selection
        .refresh(&Options { strategy: Strategy::Incremental, ..Options::default() })
        .await
        .unwrap()
}

async fn fail_every_call(is_built: bool) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("models")).unwrap();
    std::fs::write(folder.path().join("models/all.sql"), MODELS).unwrap();
    let (project, prepared) = (Project::open(folder.path(), &[]).unwrap(), FaultyStore::default());
    if is_built {
        overwrite(&prepared.location().join("t"), OLD[0]).await;
        refresh(&project, &prepared).await;
    }
    overwrite(&prepared.location().join("t"), NEW[0]).await;

    for fault in FaultyStore::FAULTS {
        for call in 0.. {
            let store = prepared.fork();
            store.arm(call, fault);
            let reports = refresh(&project, &store).await;
            let was_reached = store.disarm();
            for (index, report) in (1..).zip(&reports) {
                let found = rows(&store.location().join(&report.name)).await;
                let is_old =
                    found.as_deref() == is_built.then_some(OLD[index]) && !report.succeeded();
                assert!(
                    is_old || found.as_deref() == Some(NEW[index]),
                    "{fault:?} call {call}: {found:?}, {report:?}"
                );
            }
            for (index, report) in (1..).zip(refresh(&project, &store).await) {
                let was_incremental = !is_built || report.strategy != Some(Strategy::Full);
                assert!(
                    report.succeeded() && was_incremental,
                    "after {fault:?} call {call}: {report:?}"
                );
                assert_eq!(
                    rows(&store.location().join(&report.name)).await.unwrap(),
                    NEW[index],
                    "{fault:?} call {call}"
                );
            }
            if !was_reached {
                assert!(call > 30 && reports.iter().all(Refreshed::succeeded));
                break;
            }
        }
    }
}

#[test]
fn a_first_build_survives_any_failed_call() {
    atoll_engine::runtime(2).unwrap().block_on(fail_every_call(false));
}

#[test]
fn an_incremental_refresh_survives_any_failed_call() {
    atoll_engine::runtime(2).unwrap().block_on(fail_every_call(true));
}
