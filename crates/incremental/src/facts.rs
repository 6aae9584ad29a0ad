//! What is known of the sources' data, and the rough sizes that follow for a plan.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use arrow::datatypes::DataType;
use atoll_ir::{Column, JoinKind, Node, Rel, Scan, Source, TableName};
use recursive::recursive;

/// A table with fewer rows is read in no time, and says little about what it will grow into.
const LEAST_ROWS_TO_TELL: f64 = 100_000.0;

/// A group with this many rows takes longer to read again than its state takes to keep.
const LARGE_GROUP_ROWS: f64 = 1_000.0;

#[derive(Debug, Default)]
pub struct Facts {
    rows: HashMap<TableName, f64>,
    columns: HashMap<(TableName, String), ColumnProfile>,
    /// By the fingerprint of the filter.
    shares: HashMap<String, f64>,
    unanswered: Mutex<Vec<Question>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnProfile {
    pub distinct_values: f64,
    /// Whether the rows of one value lie all over the table, and not together.
    pub is_scattered: bool,
}

/// Something that a sample of a table can tell.
#[derive(Clone, Debug)]
pub enum Question {
    /// The profile of the column of this name.
    Column(TableName, String),
    /// The share of its table's rows that this filter over a scan keeps.
    Share(Rel),
}

impl Facts {
    /// Starts with each table's number of rows.
    pub fn new(rows: impl IntoIterator<Item = (TableName, u64)>) -> Self {
        Self {
            rows: rows.into_iter().map(|(table, rows)| (table, rows as f64)).collect(),
            ..Self::default()
        }
    }

    /// What has been asked since the last call, and was not known.
    pub fn questions(&mut self) -> Vec<Question> {
        std::mem::take(self.unanswered.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn learn_column(&mut self, table: TableName, column: String, profile: ColumnProfile) {
        self.columns.insert((table, column), profile);
    }

    pub fn learn_share(&mut self, filter: &Rel, share: f64) {
        self.shares.insert(filter.fingerprint(&|_| String::new()), share);
    }

    /// Whether the plan reads enough rows for their statistics to mean anything.
    pub(crate) fn is_large(&self, rel: &Rel) -> bool {
        self.rows(rel) >= LEAST_ROWS_TO_TELL
    }

    pub(crate) fn has_large_groups(&self, rel: &Rel, keys: &[Column]) -> bool {
        self.is_large(rel) && self.rows_per_group(rel, keys) >= LARGE_GROUP_ROWS
    }

    /// Unlike the opposite of [`Self::has_large_groups`], this is false where the tables are too
    /// small to tell.
    pub(crate) fn has_small_groups(&self, rel: &Rel, keys: &[Column]) -> bool {
        self.is_large(rel) && self.rows_per_group(rel, keys) < LARGE_GROUP_ROWS
    }

    pub(crate) fn rows_per_group(&self, rel: &Rel, keys: &[Column]) -> f64 {
        self.rows(rel) / self.groups(rel, keys)
    }

    /// An upper guess: filters count for nothing, and joins are taken to follow foreign keys.
    #[recursive]
    pub(crate) fn rows(&self, rel: &Rel) -> f64 {
        let of_inputs = || rel.inputs().into_iter().map(|input| self.rows(input));
        match rel.node() {
            Node::Scan(Scan { source: Source::Table(table), .. }) => {
                self.rows.get(table).copied().unwrap_or(0.0)
            }
            Node::Values { rows, .. } => rows.len() as f64,
            Node::Aggregate(aggregate) => self.groups(&aggregate.input, &aggregate.keys),
            Node::Join(join)
                if !matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full) =>
            {
                self.rows(&join.left)
            }
            Node::Union { .. } => of_inputs().sum(),
            _ => of_inputs().fold(0.0, f64::max),
        }
    }

    /// An upper guess at how many different rows these columns have.
    pub(crate) fn groups(&self, rel: &Rel, keys: &[Column]) -> f64 {
        let rows = self.rows(rel);
        let combinations = if rows < LEAST_ROWS_TO_TELL && !keys.is_empty() {
            rows
        } else {
            keys.iter().map(|key| self.distinct_values(rel, key)).product()
        };
        combinations.min(rows).max(1.0)
    }

    fn distinct_values(&self, rel: &Rel, column: &Column) -> f64 {
        match origins(rel, column) {
            _ if column.data_type() == &DataType::Boolean => 2.0,
            Some(origins) => {
                origins.into_iter().map(|origin| self.profile(origin).distinct_values).product()
            }
            None => f64::MAX,
        }
    }

    pub(crate) fn is_scattered(&self, rel: &Rel, column: &Column) -> bool {
        origins(rel, column).into_iter().flatten().any(|origin| self.profile(origin).is_scattered)
    }

    /// Of a filter over a scan.
    pub(crate) fn share(&self, filter: &Rel) -> f64 {
        let known = self.shares.get(&filter.fingerprint(&|_| String::new()));
        known.copied().unwrap_or_else(|| {
            self.ask(Question::Share(filter.clone()));
            1.0
        })
    }

    fn profile(&self, origin: (TableName, String)) -> ColumnProfile {
        self.columns.get(&origin).copied().unwrap_or_else(|| {
            let rows = self.rows.get(&origin.0).copied().unwrap_or(0.0);
            self.ask(Question::Column(origin.0, origin.1));
            ColumnProfile { distinct_values: rows.max(1.0), is_scattered: false }
        })
    }

    fn ask(&self, question: Question) {
        self.unanswered.lock().unwrap_or_else(PoisonError::into_inner).push(question);
    }
}

/// The tables' columns that a column is computed from, row by row. None if it comes from an
/// aggregate or the like.
fn origins(rel: &Rel, column: &Column) -> Option<Vec<(TableName, String)>> {
    let (mut wanted, mut found) = (vec![column.clone()], Vec::new());
    for node in rel.nodes().iter().rev() {
        match node.node() {
            Node::Scan(Scan { source: Source::Table(table), columns, .. }) => {
                let own = columns.iter().filter(|(column, _)| wanted.contains(column));
                found.extend(own.map(|(_, name)| (table.clone(), name.clone())));
                wanted.retain(|column| !node.columns().contains(column));
            }
            Node::Project { items, .. } => {
                let definition =
                    |column: &Column| items.iter().find(|(defined, _)| defined == column);
                wanted = wanted
                    .iter()
                    .flat_map(|column| {
                        definition(column)
                            .map_or(vec![column.clone()], |(_, value)| value.columns())
                    })
                    .collect();
            }
            _ => {}
        }
    }
    wanted.is_empty().then_some(found)
}
