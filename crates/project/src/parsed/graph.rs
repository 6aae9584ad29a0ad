//! Which definitions read which: their order, their cycles, and what lies above and below each.

use std::collections::{BTreeSet, HashMap, VecDeque};

use atoll_ir::{SqlError, TableName, referenced_tables};
use atoll_statements::{Feed, plain};
use indexmap::IndexSet;
use itertools::Itertools;
use sqlparser::ast;

use super::ParsedProject;
use crate::Definition;
use crate::definition::Definitions;
use crate::paths::{Sorted, Tangle, reach, sort};

/// Puts each definition after those that it reads, and otherwise keeps the order of the files.
/// Definitions that cannot have a place fail: those on a cycle, and those whose folder would lie in
/// another's.
pub(super) fn sorted(mut definitions: Definitions) -> Definitions {
    let Sorted { order, tangles } =
        sort(definitions.len(), |position| parents(&definitions, position));
    tangles.iter().for_each(|tangle| fail_cycle(&mut definitions, tangle));
    fail_nested(&mut definitions);
    let rank: HashMap<usize, usize> = order.into_iter().zip(0..).collect();
    definitions
        .into_iter()
        .enumerate()
        .sorted_by_key(|(position, _)| rank[position])
        .map(|(_, entry)| entry)
        .collect()
}

pub(super) fn readers(definitions: &Definitions) -> Vec<Vec<usize>> {
    let mut readers = vec![Vec::new(); definitions.len()];
    for reader in 0..definitions.len() {
        parents(definitions, reader).for_each(|parent| readers[parent].push(reader));
    }
    readers
}

fn parents(definitions: &Definitions, position: usize) -> impl Iterator<Item = usize> {
    definitions[position].references.iter().filter_map(|(name, _)| definitions.get_index_of(name))
}

fn fail_cycle(definitions: &mut Definitions, Tangle { members, cycle: path }: &Tangle) {
    let (first, second) = (&definitions[path[0]], &definitions[path[1]].name);
    let span = first
        .references
        .iter()
        .find(|(name, _)| name == second)
        .map_or(first.span, |(_, span)| *span);
    let names = path.iter().map(|&node| &definitions[node].name).join(" → ");
    let mut error = SqlError::new(format!("models read each other in a cycle: {names}")).at(span);
    if path.len() == 2 {
        error = error.with_help("a model cannot have the name of a table that it reads");
    }
    let problem = first.problem(error);
    members.iter().for_each(|&member| definitions[member].body = Err(problem.clone()));
}

/// The table `a.b` would lie in the folder of the table `a`, whose VACUUM would take its files.
fn fail_nested(definitions: &mut Definitions) {
    for position in 0..definitions.len() {
        let name = definitions[position].name.clone();
        let mut outer =
            (1..name.parts().len()).map(|length| TableName::new(&name.parts()[..length]));
        if !definitions[position].is_view()
            && let Some(outer) =
                outer.find(|outer| definitions.get(outer).is_some_and(|found| !found.is_view()))
        {
            let error = SqlError::new(format!(
                "`{name}` would lie inside the folder of the model `{outer}`"
            ));
            definitions[position].fail(error.with_help("rename one of them"));
        }
    }
}

/// What a query reads, when views are seen through.
#[derive(Default)]
pub struct Reads<'a> {
    pub tables: IndexSet<TableName>,
    /// Each after the views that it reads.
    pub views: Vec<&'a Definition>,
    pub feeds: Vec<&'a Feed>,
}

impl ParsedProject {
    /// What a query reads. `feeds` are those of its statement.
    pub fn reads_of<'a>(&'a self, query: &ast::Query, feeds: &'a [Feed]) -> Reads<'a> {
        let (mut names, mut own) = (Vec::new(), Vec::new());
        for (name, _) in referenced_tables(query) {
            let feed = feeds.iter().find(|feed| feed.name == name);
            names.extend(feed.map_or_else(|| Some(plain(&name)), |feed| feed.table().cloned()));
            own.extend(feed);
        }
        self.reads(names, own)
    }

    pub fn reads<'a>(
        &'a self,
        names: impl IntoIterator<Item = TableName>,
        feeds: Vec<&'a Feed>,
    ) -> Reads<'a> {
        let mut pending: VecDeque<TableName> = names.into_iter().collect();
        let (mut tables, mut views) = (IndexSet::new(), BTreeSet::new());
        while let Some(name) = pending.pop_front() {
            match self.definitions().get_full(&name) {
                Some((position, _, view)) if view.is_view() => {
                    if views.insert(position) {
                        pending.extend(view.references.iter().map(|(name, _)| name.clone()));
                    }
                }
                _ => drop(tables.insert(name)),
            }
        }
        let views = views.into_iter().map(|position| &self.definitions()[position]).collect_vec();
        let feeds = feeds.into_iter().chain(views.iter().flat_map(|view| &view.feeds));
        Reads { tables, feeds: feeds.unique_by(|feed| &feed.name).collect(), views }
    }

    /// What a model reads; nothing, if it is wrong.
    pub fn inputs<'a>(&'a self, model: &'a Definition) -> Reads<'a> {
        if model.body.is_err() {
            return Reads::default();
        }
        self.reads(
            model.references.iter().map(|(name, _)| name.clone()),
            model.feeds.iter().collect(),
        )
    }

    /// Whether a name is that of a view that reads a stream, directly or not.
    pub fn is_streaming_view(&self, name: &TableName) -> bool {
        self.reads([name.clone()], Vec::new()).feeds.iter().any(|feed| feed.is_stream())
    }

    pub fn has_dependants(&self, model: &Definition) -> bool {
        self.definitions()
            .get_index_of(&model.name)
            .is_some_and(|position| !self.readers[position].is_empty())
    }

    /// Some definitions and all that they read, directly or not.
    pub fn above(&self, positions: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        reach(positions.into_iter().collect(), |node| parents(self.definitions(), node))
    }

    /// A definition and all that read it, directly or not.
    pub(super) fn below(&self, position: usize) -> BTreeSet<usize> {
        reach(vec![position], |node| self.readers[node].iter().copied())
    }
}
