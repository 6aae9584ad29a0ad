//! The feeds that need no progress: all the files at a path, and a table as it was.

use arrow::array::{Array, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use atoll_ingest::Depth;
use atoll_ir::SqlError;
use atoll_lake::{Snapshot, Version};
use atoll_statements::{Feed, FeedKind, Past, Select};
use atoll_types::SqlType;
use chrono::DateTime;
use sqlparser::ast::Expr;

use super::FileInput;
use crate::failure::{Failure, Result};
use crate::fields::cast;
use crate::plan;
use crate::runner::{Runner, ScanInputs};
use crate::tables::{Table, Tables};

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
        FeedKind::Past { table, at } => match tables.get(table) {
            Some(Ok(Table { snapshot: Some(latest), .. })) => {
                let then = travel(latest, at, runner, tables).await?;
                tables.insert(Table::pinned(feed.name.clone(), then));
            }
            _ => tables.alias(feed, table),
        },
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
