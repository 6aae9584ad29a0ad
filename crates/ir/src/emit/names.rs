//! Names that we make up, kept clear of the user's and of each other.

use std::collections::{HashMap, HashSet};

use crate::TableName;

/// Names that differ in more than letter case.
#[derive(Clone, Debug, Default)]
pub(super) struct Namespace {
    taken: HashSet<String>,
    last_number: HashMap<String, usize>,
}

impl Namespace {
    pub(super) fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_lowercase());
    }

    /// Takes `wanted` if it is free, and otherwise the first that is of `wanted_2`, `wanted_3` and
    /// so on.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.to_lowercase()) {
            let number = self.last_number.entry(wanted.to_lowercase()).or_insert(1);
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}

/// What a delta query calls a table as it was before a change, and the change itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedTable {
    pub before: String,
    pub change: String,
    /// What both names are within. It is empty unless they are [`ChangeNames::beside_tables`].
    pub(super) database: Vec<String>,
}

/// The names in a delta query: `db_t` and `db_t_delta` for the table `db.t`, and `_weight`. Each
/// gets a number if it would mean two things.
#[derive(Clone, Debug)]
pub struct ChangeNames {
    tables: HashMap<TableName, ChangedTable>,
    clock: ChangedTable,
    weight: String,
}

impl ChangeNames {
    /// `columns` are all those of the tables and of the result.
    pub fn new<'a>(tables: &[TableName], columns: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = Namespace::default();
        // A table without a database is already called what it is, so it goes first.
        tables
            .iter()
            .filter(|table| table.parts().len() == 1)
            .for_each(|table| names.reserve(&table.parts()[0]));
        let plain = tables.iter().map(|table| match table.parts() {
            [only] => only.clone(),
            parts => names.claim(&parts.join("_")),
        });
        let plain: Vec<String> = plain.collect();
        let clock = names.claim("atoll_clock");
        let mut changed = |before: String| ChangedTable {
            change: names.claim(&format!("{before}_delta")),
            before,
            database: Vec::new(),
        };
        let tables = tables.iter().cloned().zip(plain.into_iter().map(&mut changed)).collect();

        let mut column_names = Namespace::default();
        columns.into_iter().for_each(|column| column_names.reserve(column));
        Self { tables, clock: changed(clock), weight: column_names.claim("_weight") }
    }

    /// Calls the table `db.t` by that name, and its change `db.t_delta`.
    pub fn beside_tables(mut self) -> Self {
        let mut taken: HashSet<TableName> = self.tables.keys().cloned().collect();
        let mut tables: Vec<_> = self.tables.iter_mut().collect();
        tables.sort_by_key(|(table, _)| table.key());
        for (table, changed) in tables {
            let Some((name, database @ [_, ..])) = table.parts().split_last() else { continue };
            let mut candidates =
                std::iter::once(String::new()).chain((2..).map(|number| format!("_{number}")));
            let change = candidates.find_map(|number| {
                let change = format!("{name}_delta{number}");
                taken.insert(TableName::new(database.iter().chain([&change]))).then_some(change)
            });
            *changed = ChangedTable {
                before: name.clone(),
                change: change.unwrap_or_default(),
                database: database.to_vec(),
            };
        }
        self
    }

    pub fn of(&self, table: &TableName) -> Option<&ChangedTable> {
        self.tables.get(table)
    }

    /// The table of one row and one column, `now`, that stands for the clock.
    pub fn clock(&self) -> &ChangedTable {
        &self.clock
    }

    pub fn weight(&self) -> &str {
        &self.weight
    }

    pub(super) fn namespace(&self) -> Namespace {
        let mut names = Namespace::default();
        for table in self.tables.values().chain([&self.clock]) {
            names.reserve(&table.before);
            names.reserve(&table.change);
        }
        names
    }
}
