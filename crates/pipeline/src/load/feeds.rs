//! The feeds that need no progress: all the files at a path, their list, all that some topics hold,
//! and a table as it was.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use atoll_engine::ScanInput;
use atoll_ingest::{Depth, File};
use atoll_ir::{SqlError, TableName};
use atoll_lake::{Snapshot, Version};
use atoll_statements::{Feed, FeedKind, Past, Select};
use atoll_types::SqlType;
use chrono::DateTime;
use futures::{StreamExt, stream};
use serde_json::json;
use sqlparser::ast::Expr;

use super::FileInput;
use super::kafka::KafkaStream;
use crate::failure::{Failure, Result};
use crate::fields::cast;
use crate::runner::{Runner, ScanInputs};
use crate::tables::{Table, Tables};
use crate::{plan, records};

/// Makes a feed that is not a stream readable.
pub(crate) async fn provide(
    feed: &Feed,
    runner: &Runner,
    tables: &mut Tables,
    scan_inputs: &mut ScanInputs,
) -> Result<()> {
    match &feed.kind {
        FeedKind::Files(files) if !files.streaming => {
            let landing = tables.project().landing(files).await?;
            let input =
                FileInput::new(landing.clone(), landing.list().await?, None, Depth::Whole).await?;
            input.require_columns()?;
            tables.insert(input.table(feed, files.with_metadata));
            scan_inputs.insert(feed.name.clone(), input.supply_with_warning(runner));
        }
        FeedKind::Kafka { options, streaming: false } => {
            let unread = tables.project().kafka(options)?.all().await?;
            unread.warnings.iter().for_each(|warning| runner.options.observer.warned(warning));
            KafkaStream { feed, options, unread }.supply(runner, tables, scan_inputs);
        }
        FeedKind::Past { table, at } => match tables.get(table) {
            Some(Ok(Table { snapshot: Some(latest), .. })) => {
                let then = travel(latest, at, runner, tables).await?;
                tables.insert(Table::pinned(feed.name.clone(), then));
            }
            _ => tables.alias(feed, table),
        },
        FeedKind::Listing(files) => {
            let row = |file: &File| json!({ "path": file.location().to_string(), "size": file.size, "modification_time": file.modified });
            let rows = tables
                .project()
                .landing(files)
                .await?
                .list()
                .await?
                .iter()
                .map(row)
                .collect::<Vec<_>>();
            let columns = "path STRING, size BIGINT, modification_time TIMESTAMP";
            supply(&feed.name, records::batch(columns, &rows)?, tables, scan_inputs);
        }
        FeedKind::SnapshotVersion(_) => {
            let error = SqlError::new("this function belongs in AUTO CDC … FROM SNAPSHOT");
            tables.refuse(feed, error.with_help(
                "last_snapshot_version() stands in WITH VERSION, and current_snapshot_version() in the snapshot",
            ));
        }
        _ => {
            let error = SqlError::new("only a streaming table or a flow can read a stream");
            tables.refuse(
                feed,
                error.with_help(
                    "leave out STREAM to read all the rows, or make it a STREAMING TABLE",
                ),
            );
        }
    }
    Ok(())
}

/// Makes some rows readable as a table.
pub(crate) fn supply(
    name: &TableName,
    rows: RecordBatch,
    tables: &mut Tables,
    scan_inputs: &mut ScanInputs,
) {
    tables.insert(Table { name: name.clone(), schema: rows.schema(), snapshot: None });
    scan_inputs.insert(name.clone(), scan_of(rows));
}

pub(super) fn scan_of(rows: RecordBatch) -> ScanInput {
    let estimated_rows = rows.num_rows() as u64;
    let open = move |names: &[&str]| {
        let positions: Vec<_> =
            names.iter().filter_map(|name| rows.schema().index_of(name).ok()).collect();
        vec![stream::iter([rows.project(&positions).map_err(Into::into)]).boxed()]
    };
    ScanInput::Streams { estimated_rows, open: Arc::new(open) }
}

pub(crate) async fn travel(
    latest: &Snapshot,
    at: &Past,
    runner: &Runner,
    tables: &Tables,
) -> Result<Snapshot> {
    let time: &Expr = match at {
        Past::Version(version) => return Ok(latest.at(Version(*version)).await?),
        Past::Timestamp(time) => time,
    };
    let query = atoll_ir::bind_query(
        &Select::of([time.clone()]).query(),
        &tables.project().session(),
        tables,
    )?;
    let instant = SqlType::Timestamp.to_arrow();
    let query = plan::select(
        &query,
        [(String::new(), query.session.localize(&cast(query.outputs[0].1.scalar(), &instant)?)?)],
    );
    let row = runner.collect(&query, &tables.inputs(runner.options.now)).await?;
    let value = row.first().map(|row| row.column(0)).filter(|value| value.is_valid(0));
    let time = value.and_then(|value| {
        DateTime::from_timestamp_micros(value.as_primitive::<TimestampMicrosecondType>().value(0))
    });
    Ok(latest
        .at_time(time.ok_or_else(|| Failure::new("TIMESTAMP AS OF needs a time, not NULL"))?)
        .await?)
}
