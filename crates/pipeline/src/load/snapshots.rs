//! `AUTO CDC FROM SNAPSHOT`: which snapshot a flow is to take next, if any.
//!
//! The flow yields all the snapshot's rows. The table's last step turns those that differ from what
//! it holds into events, whose sequence value is the snapshot's version.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::{Array, RecordBatch, make_comparator};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema};
use atoll_ir::{Query, Scalar, SqlError};
use atoll_project::Reads;
use atoll_statements::{FeedKind, WhichVersion};
use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use sqlparser::ast::{self, Expr, SelectItem, SetExpr};

use super::feeds::{provide, supply};
use super::progress::{AppliedSnapshot, Taken, column_sql, stamp};
use super::spec::{SnapshotSpec, Spec};
use crate::failure::{Failure, Result};
use crate::runner::{Runner, ScanInputs};
use crate::tables::{Table, Tables};
use crate::{json, plan, records};

const TIME: &str = "version TIMESTAMP";

/// The version of the next snapshot, as a table of one column. It has no row if there is none.
pub(super) async fn next_version(
    spec: &Spec<'_>,
    snapshots: &SnapshotSpec<'_>,
    last: Option<&AppliedSnapshot>,
    runner: &Runner,
    tables: &Tables,
) -> Result<RecordBatch> {
    if spec.reads.feeds.iter().any(|feed| feed.is_stream()) {
        let error = SqlError::new("a snapshot is all the rows, and cannot be a stream");
        return Err(spec.problem(error.with_help("leave out STREAM")).into());
    }
    let SnapshotSpec::Versioned { query, reads } = snapshots else {
        // Later than the last, whatever the clock says.
        let last = last.and_then(|last| last.version.as_str()?.parse::<DateTime<Utc>>().ok());
        let earliest = last.map(|time| time + TimeDelta::microseconds(1));
        return records::batch(
            TIME,
            &[json!({ "version": earliest.max(Some(runner.options.now)) })],
        );
    };
    let last = last.map_or_else(|| Ok(no_version(query)), AppliedSnapshot::row)?;
    let next = evaluate(spec, query, reads, &last, runner, tables).await?;
    let wrong = |message: &str| Err(spec.problem(SqlError::new(message)).into());
    if next.num_columns() != 1 || next.num_rows() > 1 {
        return wrong("WITH VERSION must give one column, and one row at most");
    }
    if next.num_rows() == 0 || next.column(0).logical_null_count() == 1 {
        return Ok(next.slice(0, 0));
    }
    if last.num_rows() == 0 {
        return Ok(next);
    }
    let last = arrow::compute::cast(last.column(0), next.column(0).data_type());
    match last
        .and_then(|last| make_comparator(next.column(0), &last, Default::default()))
        .map(|order| order(0, 0))
    {
        Ok(Ordering::Greater) => Ok(next),
        Ok(Ordering::Equal) => Ok(next.slice(0, 0)),
        Ok(Ordering::Less) => {
            wrong("WITH VERSION gives a version from before the last that was applied")
        }
        Err(_) => wrong("WITH VERSION gives another type than that of the last version applied"),
    }
}

async fn evaluate(
    spec: &Spec<'_>,
    query: &ast::Query,
    reads: &Reads<'_>,
    last: &RecordBatch,
    runner: &Runner,
    tables: &Tables,
) -> Result<RecordBatch> {
    let (mut tables, mut scan_inputs) = (tables.clone(), ScanInputs::new());
    for feed in &reads.feeds {
        match feed.kind {
            FeedKind::SnapshotVersion(WhichVersion::Last) => {
                supply(&feed.name, last.clone(), &mut tables, &mut scan_inputs)
            }
            _ => provide(feed, runner, &mut tables, &mut scan_inputs).await?,
        }
    }
    let query = plan::bind(query, &tables, reads, |error| spec.problem(error))?;
    let schema = plan::schema(&query)?;
    let mut batches = Vec::new();
    // `explain` also plans a flow whose sources are not built.
    if tables.has_rows_of_all(&scan_inputs) {
        let streams = runner.rows(&query, &tables.inputs(runner.options.now), &scan_inputs).await?;
        let filled = stream::iter(streams)
            .flatten()
            .try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        batches = filled.take(2).try_collect().await?;
    }
    let schema = batches.first().map_or(schema, RecordBatch::schema);
    concat_batches(&schema, &batches).map_err(Failure::new)
}

/// What `last_snapshot_version()` is at first, when only the name of its column is known.
fn no_version(query: &ast::Query) -> RecordBatch {
    let first = match &*query.body {
        SetExpr::Select(select) => select.projection.first(),
        _ => None,
    };
    let name = match first {
        Some(
            SelectItem::ExprWithAlias { alias: name, .. }
            | SelectItem::UnnamedExpr(Expr::Identifier(name)),
        ) => Some(name),
        Some(SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts))) => parts.last(),
        _ => None,
    };
    let field = Field::new(name.map_or("version", |name| &name.value), DataType::Null, true);
    RecordBatch::new_empty(Schema::new(vec![field]).into())
}

/// Notes in `taken` what is about to be applied, and says whether there is anything.
pub(super) async fn note(
    spec: &Spec<'_>,
    (query, version): (&Query, &RecordBatch),
    tables: &Tables,
    taken: &mut Taken,
) -> Result<bool> {
    let version_reads = match &spec.snapshots {
        Some(SnapshotSpec::Versioned { reads, .. }) => Some(reads),
        _ => None,
    };
    let names = version_reads.into_iter().chain([&spec.reads]).flat_map(|reads| &reads.tables);
    let pins = names.filter_map(|name| {
        let Ok(Table { snapshot: Some(table), .. }) = tables.get(name)? else { return None };
        Some((name.key(), (table.id().to_owned(), table.version())))
    });
    let pins = pins.collect();
    if version_reads.is_some() {
        if version.num_rows() == 0 {
            taken.tables = pins;
            taken.snapshot.iter_mut().for_each(|applied| applied.is_last = spec.once);
            return Ok(false);
        }
        taken.snapshot = Some(AppliedSnapshot::of(version, None, false)?);
        return Ok(true);
    }
    let inputs = Some(digest(spec, query, tables).await?);
    let reads_clock =
        query.rel.nodes().iter().any(|rel| rel.scalars().into_iter().any(Scalar::reads_clock));
    let is_due = reads_clock
        || taken.tables != pins
        || taken.snapshot.as_ref().is_none_or(|last| last.inputs != inputs);
    if is_due {
        (taken.tables, taken.snapshot) = (pins, Some(AppliedSnapshot::of(version, inputs, true)?));
    }
    Ok(is_due)
}

/// Of a plan and its files. If another build of Atoll gets another, that only costs a comparison.
async fn digest(spec: &Spec<'_>, query: &Query, tables: &Tables) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    query.rel.fingerprint(&|stage| stage.to_string()).hash(&mut hasher);
    query.outputs.iter().for_each(|(name, _)| name.hash(&mut hasher));
    for feed in &spec.reads.feeds {
        if let FeedKind::Files(files) | FeedKind::Listing(files) = &feed.kind {
            let listed = tables.project().landing(files).await?.list().await?;
            listed.iter().for_each(|file| (&file.path, stamp(file)).hash(&mut hasher));
        }
        if let FeedKind::Kafka { .. } = feed.kind {
            return Err(Failure::new("a snapshot cannot be read from Kafka")
                .with_help("stream the topic into a table, and take the snapshot from that"));
        }
    }
    Ok(hasher.finish())
}

impl AppliedSnapshot {
    fn of(version: &RecordBatch, inputs: Option<u64>, is_last: bool) -> Result<Self> {
        let (column, version) =
            (column_sql(version.schema().field(0)), json::rows(version)?[0][0].clone());
        Ok(Self { column, version, inputs, is_last })
    }

    fn row(&self) -> Result<RecordBatch> {
        let columns = atoll_statements::columns(&self.column, Default::default())?;
        records::batch(&self.column, &[json!({ columns[0].name(): self.version })])
    }
}
