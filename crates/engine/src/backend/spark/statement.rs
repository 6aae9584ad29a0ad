//! Runs a planned `Rel` as one job, which writes its rows or returns a few.

use std::collections::HashMap;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields};
use atoll_connect::{Item, Relation};
use atoll_ir::{Column, Dialect, Node, Op, Query, Rel, Scalar, SqlError, emit};
use atoll_lake::{FileEntry, Files, Location};
use atoll_scalar::{apply, quote_identifier, type_name};
use itertools::Itertools;

use super::Spark;
use super::read::{Inputs, numbered, url};
use super::session::JobSize;
use crate::{Error, Result};

/// Files like those of the embedded engine: cheap to rewrite, and good to prune.
const FILE_OPTIONS: [(&str, &str); 4] = [
    ("compression", "snappy"),
    ("maxRecordsPerFile", "1048576"),
    ("parquet.block.row.count.limit", "131072"),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
];

/// How rows are laid out in files.
#[derive(Default)]
pub(super) struct Shape {
    /// What the files hold, by name.
    pub(super) columns: Vec<(Column, String)>,
    /// Each value of these gets a folder, named `p<n>=<value>`.
    pub(super) folders: Vec<Column>,
    pub(super) order: Vec<Column>,
    /// Whether the rows are a whole result, whose size its inputs do not tell.
    pub(super) is_whole: bool,
}

impl Spark {
    /// Computes the rows now, and returns a scan of them. Their number and their ranges are then
    /// known.
    pub(super) async fn store(&mut self, rows: &Rel) -> Result<Rel> {
        if rows.is_empty() {
            return Ok(rows.clone());
        }
        let columns = numbered(rows.columns());
        let fields: Fields =
            columns.iter().map(|(c, name)| Field::new(name, c.data_type().clone(), true)).collect();
        let (folder, files) =
            self.write(rows, &Shape { columns: columns.clone(), ..Shape::default() }).await?;
        Ok(self.scan(Files::loose(&folder, files, &fields).await?, columns))
    }

    /// Returns a new folder, and the files in it.
    pub(super) async fn write(
        &mut self,
        rows: &Rel,
        shape: &Shape,
    ) -> Result<(Location, Vec<FileEntry>)> {
        // Parquet has no type for a column that is always NULL, and no file without a column.
        let mut kept = shape
            .columns
            .iter()
            .filter(|(column, _)| !column.data_type().is_null())
            .cloned()
            .collect_vec();
        let filler =
            kept.is_empty().then(|| (Column::new("row", DataType::Boolean), Scalar::boolean(true)));
        kept.extend(filler.iter().map(|(column, _)| (column.clone(), "_atoll_row".into())));
        let rows = rows.extend(filler);
        let folders = shape
            .folders
            .iter()
            .enumerate()
            .map(|(at, column)| (column.clone(), format!("_atoll_p{at}")));
        let folders = folders.collect_vec();

        let names: HashMap<_, _> = numbered(rows.columns()).into_iter().collect();
        let quoted = |column: &Column| quote_identifier(&names[column], Dialect::Spark);
        let item = |(column, name): &(Column, String)| Item {
            source: quoted(column),
            cast: Some(type_name(column.data_type(), Dialect::Spark)),
            name: name.clone(),
        };
        let size = (!shape.is_whole).then(|| self.size(&rows));
        let (relation, read) = self.relation(&rows, size).await?;
        let relation = size.map(JobSize::tasks).into_iter().fold(relation, Relation::coalesced);
        let order = shape.folders.iter().chain(&shape.order).map(quoted).collect();
        let relation =
            relation.sorted(order, shape.is_whole).select(kept.iter().chain(&folders).map(item));

        let (folder, start) = (self.new_scratch()?, Instant::now());
        let partition_by = folders.into_iter().map(|(_, name)| name).collect();
        let session = self.connection.session(size).await?;
        explained(session.write(relation, url(&folder), partition_by, &FILE_OPTIONS).await, &read)
            .await?;
        tracing::debug!(?size, elapsed = ?start.elapsed(), "Spark wrote");

        // Without this, a folder that the two do not share would pass for an empty result.
        let mut files = folder.files().await?;
        if !files.iter().any(|file| file.path == "_SUCCESS") {
            return Err(Error::Spark(format!(
                "what Spark wrote to {folder} is not there; Atoll and Spark must see the same storage at the same paths"
            )));
        }
        files
            .retain(|file| file.path.ends_with(".parquet") && !file.path.starts_with("_temporary"));
        Ok((folder, files))
    }

    /// For ranges and positions.
    pub(super) async fn collect(&mut self, rows: &Rel) -> Result<Vec<RecordBatch>> {
        let (size, start) = (Some(self.size(rows)), Instant::now());
        let (relation, read) = self.relation(rows, size).await?;
        let batches =
            explained(self.connection.session(size).await?.collect(relation).await, &read).await?;
        tracing::debug!(?size, elapsed = ?start.elapsed(), "Spark answered");
        Ok(batches)
    }

    fn size(&self, rows: &Rel) -> JobSize {
        JobSize { rows_read: self.rows_read(rows) }
    }

    /// The plan with its columns numbered, and the files that it reads.
    async fn relation(
        &mut self,
        rows: &Rel,
        size: Option<JobSize>,
    ) -> Result<(Relation, Vec<Location>)> {
        let rows = rows.transform(&mut |rel| self.with_plain_equalities(rel));
        let is_one_task = size.is_some_and(|size| size.tasks() == 1);
        let (mut inputs, mut expanded) = (Inputs::default(), HashMap::new());
        for rel in rows.nodes() {
            if let Node::Scan(scan) = rel.node()
                && let Some(files) = self.bound.get(&scan.source).cloned()
            {
                expanded.insert(rel.clone(), self.read(&files, &scan.columns, &mut inputs).await?);
            }
        }
        let rel = rows.transform(&mut |rel| {
            let multiplied = || rel.map_scalars(&mut |scalar| scalar.replace(&mut exact_product));
            expanded.get(&rel).cloned().unwrap_or_else(multiplied)
        });
        let outputs =
            numbered(rows.columns()).into_iter().map(|(column, name)| (name, column)).collect();
        let sql = emit(
            &Query {
                rel,
                outputs,
                order: Vec::new(),
                session: atoll_ir::Session::new(Dialect::Spark),
            },
            Dialect::Spark,
        )?;
        tracing::trace!(%sql, "for Spark");
        // Rows that are all in one partition need no shuffle.
        let tables = inputs
            .relations
            .into_iter()
            .map(|(name, table)| (name, if is_one_task { table.coalesced(1) } else { table }));
        Ok((Relation::sql(sql, tables.collect()), inputs.files))
    }
}

/// A decimal times a weight keeps its scale here, but Spark would round a wide one to six places.
/// Whole numbers it does not round, and only text moves the point without arithmetic.
fn exact_product(product: &Scalar) -> Option<Scalar> {
    let (Some(Op::Multiply), [value, weight]) = (product.op(), product.args()) else { return None };
    let (DataType::Decimal128(18.., scale @ 7..), DataType::Decimal128(20, 0)) =
        (value.data_type(), weight.data_type())
    else {
        return None;
    };
    let shifted = |number: Scalar, places: i8, to: &DataType| {
        let text = apply(
            "concat",
            vec![number.cast(&DataType::Utf8View), Scalar::string(format!("E{places}"))],
        );
        text.ok().map(|text| text.cast(to))
    };
    let whole = DataType::Decimal128(38, 0);
    let units = Scalar::call(
        Op::Multiply,
        vec![shifted(value.clone(), scale, &whole)?, weight.clone()],
        whole,
    );
    let result = product.data_type();
    shifted(units, -scale, &result)
        .filter(|_| matches!(result, DataType::Decimal128(_, own) if own == scale))
}

/// Tells a file that is gone, which has a remedy, from one that only Spark cannot find.
async fn explained<T>(outcome: atoll_connect::Result<T>, read: &[Location]) -> Result<T> {
    if let Err(atoll_connect::Error::Failed(message)) = &outcome {
        let is_named = |file: &&Location| {
            file.to_string().rsplit('/').next().is_some_and(|name| message.contains(name))
        };
        if let Some(file) = read.iter().find(is_named)
            && let Err(missing @ atoll_lake::Error::FileMissing { .. }) =
                file.get_ranges(std::slice::from_ref(&(0..1))).await
        {
            return Err(missing.into());
        }
    }
    Ok(outcome?)
}

impl From<atoll_connect::Error> for Error {
    fn from(error: atoll_connect::Error) -> Self {
        if error.is_about_data() {
            Self::Query(error.to_string())
        } else {
            Self::Spark(error.to_string())
        }
    }
}

impl From<SqlError> for Error {
    fn from(error: SqlError) -> Self {
        Self::Definition(error.message)
    }
}
