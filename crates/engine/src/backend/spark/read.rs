//! A list of files as Spark relations: one read for each set of files that are alike.
//!
//! Partition values, and where a file's positions start, are joined in by the file's name. Deleted
//! rows go by a join on their positions.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field};
use atoll_connect::{Item, Relation};
use atoll_ir::{
    Column, Dialect, JoinKind, Moment, Node, Op, Rel, Scalar, Scan, Source, TableName, View,
};
use atoll_lake::{ColumnOrigin, ExternalScan, Files, Location, RowSelection};
use atoll_scalar::{quote_identifier, type_name};
use datafusion_common::ScalarValue;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;

use super::Spark;
use crate::{Error, Result};

/// More positions than this go to Spark in a file, and not in the request.
const MOST_POSITIONS_SENT: usize = 1 << 17;

/// What one job reads.
#[derive(Default)]
pub(super) struct Inputs {
    pub(super) relations: Vec<(String, Relation)>,
    pub(super) files: Vec<Location>,
}

impl Inputs {
    /// A scan of the relation, whose columns are numbered.
    fn add(&mut self, relation: Relation, columns: &[Column]) -> Rel {
        let name = format!("input_{}", self.relations.len());
        self.relations.push((name.clone(), relation));
        let source = Source::Table(TableName::new([name]));
        Node::Scan(Scan { source, view: View::At(Moment::After), columns: numbered(columns) })
            .into()
    }
}

/// Hadoop's name for a place.
pub(super) fn url(location: &Location) -> String {
    match location.to_string() {
        path if path.starts_with('/') => format!("file:{path}"),
        url => url.strip_prefix("s3://").map_or(url.clone(), |rest| format!("s3a://{rest}")),
    }
}

fn file_name(file: &ExternalScan) -> String {
    file.location.to_string().rsplit('/').next().unwrap_or_default().to_owned()
}

/// The files in sets that one read can serve: stored and chosen from alike, and known apart by
/// their names.
fn alike(files: &[ExternalScan]) -> Vec<Vec<&ExternalScan>> {
    let mut seen = HashMap::<String, usize>::new();
    let sets = files.iter().enumerate().into_group_map_by(|(_, file)| {
        let stored = file.columns.iter().map(|origin| {
            if let ColumnOrigin::Stored(field) = origin { Some(field) } else { None }
        });
        let types = if let RowSelection::Marked(_, types) = file.rows { types } else { &[] };
        (stored.collect_vec(), std::mem::discriminant(&file.rows), types)
    });
    let mut apart = |(at, file): &(usize, &ExternalScan)| {
        let name = file_name(file);
        // Spark gives any other name with escapes.
        let is_plain =
            name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        let copies = seen.entry(name).or_default();
        *copies += 1;
        if is_plain { (true, *copies) } else { (false, *at) }
    };
    let keyed = |(set, files): (usize, Vec<_>)| {
        files.into_iter().map(|file| ((set, apart(&file)), file)).collect_vec()
    };
    let sets = sets.into_values().enumerate().flat_map(keyed).into_group_map().into_values();
    sets.sorted_by_key(|set| set[0].0)
        .map(|set| set.into_iter().map(|(_, file)| file).collect())
        .collect()
}

impl Spark {
    pub(super) async fn read(
        &mut self,
        files: &Files,
        columns: &[(Column, String)],
        inputs: &mut Inputs,
    ) -> Result<Rel> {
        let all = columns.iter().map(|(column, _)| column.clone()).collect_vec();
        let (own, names): (Vec<_>, Vec<_>) =
            columns.iter().filter(|(c, _)| *c != self.position).cloned().unzip();
        let is_scratch = |file: &ExternalScan| {
            self.scratch.iter().any(|s| url(&file.location).starts_with(&url(s)))
        };
        let external_scans = files.external_scans(&names).await?;
        for file in &external_scans {
            if file_name(file).starts_with(['_', '.']) {
                return Err(Error::Spark(format!(
                    "Spark would skip {}, for how its name starts",
                    file.location
                )));
            }
            if !is_scratch(file) {
                self.metrics.count(&file.location, file.size, 0);
            }
            inputs.files.push(file.location.clone());
        }
        let mut parts = Vec::new();
        for files in alike(&external_scans) {
            parts.push(self.read_alike(&files, &own, all.len() > own.len(), inputs).await?);
        }
        Ok(Rel::union(&all, parts))
    }

    async fn read_alike(
        &mut self,
        files: &[&ExternalScan],
        columns: &[Column],
        with_position: bool,
        inputs: &mut Inputs,
    ) -> Result<Rel> {
        let [name, mark] = ["file", "mark"].map(|label| Column::new(label, DataType::Utf8View));
        let [row, first] =
            ["row", "first_position"].map(|label| Column::new(label, DataType::Int64));
        let needs_position = with_position
            || matches!(files[0].rows, RowSelection::Only(_) | RowSelection::Except(_));

        let (mut stored, mut constants) = (Vec::new(), Vec::new());
        for (at, column) in columns.iter().enumerate() {
            let constant = |file: &&ExternalScan| {
                if let ColumnOrigin::Constant(value) = &file.columns[at] {
                    Some(value.clone())
                } else {
                    None
                }
            };
            match &files[0].columns[at] {
                ColumnOrigin::Stored(field) => stored.push((column.clone(), field.clone())),
                ColumnOrigin::Constant(_) => constants
                    .push((column.clone(), files.iter().filter_map(constant).collect_vec())),
            }
        }
        if let RowSelection::Marked(column, _) = files[0].rows {
            stored.push((mark.clone(), Field::new(column, DataType::Utf8View, true)));
        }
        if needs_position {
            let start = |file: &&ExternalScan| {
                Arc::new(Int64Array::from(vec![file.first_position as i64])) as ArrayRef
            };
            constants.push((first.clone(), files.iter().map(start).collect()));
        }
        let (same, differing): (Vec<_>, Vec<_>) =
            constants.into_iter().partition(|(_, values)| values.iter().all_equal());

        let about_file = [
            (!differing.is_empty()).then_some((&name, "file_name")),
            needs_position.then_some((&row, "row_index")),
        ];
        let mut rows =
            parquet(files, &stored, &about_file.into_iter().flatten().collect_vec(), inputs);
        if !differing.is_empty() {
            let (listed, names) = (
                name.fresh_copy(),
                StringArray::from_iter_values(files.iter().map(|file| file_name(file))),
            );
            let mut lookup = vec![(listed.clone(), Arc::new(names) as ArrayRef)];
            for (column, values) in differing {
                let values = concat(&values.iter().map(|value| value.as_ref()).collect_vec())?;
                lookup.push((
                    column,
                    if values.data_type().is_string() {
                        cast(&values, &DataType::Utf8)?
                    } else {
                        values
                    },
                ));
            }
            let (columns, batch) = batch_of(lookup)?;
            let lookup = inputs.add(Relation::local(&batch)?, &columns);
            rows = rows.join(
                JoinKind::Inner,
                &lookup,
                [name.scalar().compare(Op::Eq, listed.scalar())],
            );
        }
        for (column, values) in same {
            rows = rows
                .extend([(column, Scalar::Literal(ScalarValue::try_from_array(&values[0], 0)?))]);
        }
        if needs_position {
            let position =
                Scalar::call(Op::Add, vec![first.scalar(), row.scalar()], DataType::Int64);
            rows = rows.extend([(self.position.clone(), position)]);
        }
        let is_listed_kept = match files[0].rows {
            RowSelection::All => return Ok(rows),
            RowSelection::Marked(_, types) => {
                let is = |text: &&str| mark.scalar().compare(Op::Eq, Scalar::string(*text));
                return Ok(rows.filter([Scalar::either(types.iter().map(is))]));
            }
            RowSelection::Only(_) => true,
            RowSelection::Except(_) => false,
        };
        // Spark moves a lookup by keys below these joins, which it would not if they were semi or
        // anti joins.
        let listed = self.positions(files, inputs).await?;
        let place = listed.columns()[0].scalar();
        let is_same = [self.position.scalar().compare(Op::Eq, place.clone())];
        Ok(match is_listed_kept {
            true => rows.join(JoinKind::Inner, &listed, is_same),
            false => rows.join(JoinKind::Left, &listed, is_same).filter([place.is_null()]),
        })
    }

    /// The positions that the files' choices list.
    async fn positions(&mut self, files: &[&ExternalScan], inputs: &mut Inputs) -> Result<Rel> {
        let mut positions = Vec::new();
        for file in files {
            if let RowSelection::Only(rows) | RowSelection::Except(rows) = &file.rows {
                positions.extend(rows.iter().map(|row| (file.first_position + row) as i64));
            }
        }
        let (columns, batch) =
            batch_of(vec![(self.position.fresh_copy(), Arc::new(Int64Array::from(positions)))])?;
        if batch.num_rows() <= MOST_POSITIONS_SENT {
            return Ok(inputs.add(Relation::local(&batch)?, &columns));
        }
        let encoded = ArrowWriter::try_new(Vec::new(), batch.schema(), None)
            .and_then(|mut writer| writer.write(&batch).and_then(|()| writer.into_inner()));
        let (folder, name) = (self.new_scratch()?, "positions.parquet");
        folder
            .create(name, encoded.map_err(|error| Error::Internal(error.to_string()))?.into())
            .await?;
        let schema = declared(batch.schema().fields().iter().map(AsRef::as_ref));
        Ok(inputs.add(Relation::parquet(vec![url(&folder.join(name))], schema), &columns))
    }
}

/// The stored columns of the files, and the fields of Spark's hidden column `_metadata` that are
/// asked for.
fn parquet(
    files: &[&ExternalScan],
    stored: &[(Column, Field)],
    about_file: &[(&Column, &str)],
    inputs: &mut Inputs,
) -> Rel {
    let quoted = |name: &str| quote_identifier(name, Dialect::Spark);
    let mut fields = stored.iter().map(|(_, field)| field.clone()).unique().collect_vec();
    // Spark steps aside in the same way.
    let mut hidden = "_metadata".to_owned();
    while fields.iter().any(|field| field.name().eq_ignore_ascii_case(&hidden)) {
        hidden.insert(0, '_');
    }
    // A cast gives the fields of a struct their names in the table.
    let renamed = |column: &Column| {
        column.data_type().is_nested().then(|| type_name(column.data_type(), Dialect::Spark))
    };
    let stored =
        stored.iter().map(|(column, field)| (column, quoted(field.name()), renamed(column)));
    let read = stored.chain(
        about_file.iter().map(|&(column, field)| (column, format!("{hidden}.{field}"), None)),
    );
    let (columns, items): (Vec<_>, Vec<_>) = (read.enumerate())
        .map(|(at, (column, source, cast))| {
            (column.clone(), Item { source, cast, name: format!("c{at}") })
        })
        .unzip();
    if fields.is_empty() {
        fields.push(Field::new("_atoll_row", DataType::Boolean, true));
    }
    let paths = files.iter().map(|file| url(&file.location)).collect();
    let relation = Relation::parquet(paths, declared(fields.iter()));
    inputs.add(if items.is_empty() { relation } else { relation.select(items) }, &columns)
}

fn declared<'f>(fields: impl Iterator<Item = &'f Field>) -> String {
    let column = |f: &Field| {
        [quote_identifier(f.name(), Dialect::Spark), type_name(f.data_type(), Dialect::Spark)]
    };
    fields.map(|field| column(field).join(" ")).join(", ")
}

fn batch_of(columns: Vec<(Column, ArrayRef)>) -> Result<(Vec<Column>, RecordBatch)> {
    let (columns, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let batch = RecordBatch::try_from_iter(
        numbered(&columns).into_iter().map(|(_, name)| name).zip(arrays),
    )?;
    Ok((columns, batch))
}

pub(super) fn numbered(columns: &[Column]) -> Vec<(Column, String)> {
    columns.iter().enumerate().map(|(at, column)| (column.clone(), format!("c{at}"))).collect()
}
