//! Which definitions read which: their order, their cycles, and what lies above and below each.

use std::collections::{BTreeSet, HashMap, VecDeque};

use atoll_ir::{SqlError, TableName, referenced_tables};
use indexmap::IndexSet;
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use sqlparser::ast;

use super::{Definition, Definitions, Project};
use crate::statement::{Feed, plain};

/// Puts each definition after those that it reads, and otherwise keeps the order of the files. Definitions that
/// cannot have a place fail: those on a cycle, and those whose folder would lie in another's.
pub(super) fn sorted(mut definitions: Definitions) -> Definitions {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = definitions.keys().map(|_| graph.add_node(())).collect();
    for &node in &nodes {
        for parent in parents(&definitions, node.index()) {
            graph.add_edge(node, nodes[parent], ());
        }
    }
    for component in kosaraju_scc(&graph) {
        if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
            fail_cycle(&mut definitions, &component.iter().map(|node| node.index()).collect());
        }
    }
    fail_nested(&mut definitions);

    let mut rank = HashMap::new();
    let mut search = DfsPostOrder::empty(&graph);
    for &node in &nodes {
        search.move_to(node);
        while let Some(finished) = search.next(&graph) {
            rank.insert(finished.index(), rank.len());
        }
    }
    definitions.into_iter().enumerate().sorted_by_key(|(position, _)| rank[position]).map(|(_, entry)| entry).collect()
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

/// Fails every member of a strongly connected component with one of its cycles.
fn fail_cycle(definitions: &mut Definitions, members: &BTreeSet<usize>) {
    let Some(&start) = members.first() else { return };
    let mut reached_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for parent in parents(definitions, node).filter(|parent| members.contains(parent)) {
            reached_from.entry(parent).or_insert_with(|| {
                queue.push_back(parent);
                node
            });
        }
    }
    let mut path = vec![start, reached_from[&start]];
    while let Some(&last) = path.last().filter(|&&last| last != start) {
        path.push(reached_from[&last]);
    }
    path.reverse();

    let (first, second) = (&definitions[start], &definitions[path[1]].name);
    let span = first.references.iter().find(|(name, _)| name == second).map_or(first.span, |(_, span)| *span);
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
        let mut outer = (1..name.parts().len()).map(|length| TableName::new(&name.parts()[..length]));
        if !definitions[position].is_view()
            && let Some(outer) = outer.find(|outer| definitions.get(outer).is_some_and(|found| !found.is_view()))
        {
            let error = SqlError::new(format!("`{name}` would lie inside the folder of the model `{outer}`"));
            definitions[position].fail(error.with_help("rename one of them"));
        }
    }
}

/// What a query reads, when temporary views are seen through.
#[derive(Default)]
pub(crate) struct Reads<'a> {
    pub(crate) tables: IndexSet<TableName>,
    /// Each after the views that it reads.
    pub(crate) views: Vec<&'a Definition>,
    pub(crate) feeds: Vec<&'a Feed>,
}

impl Project {
    /// What a query reads. `feeds` are those of its statement.
    pub(crate) fn reads_of<'a>(&'a self, query: &ast::Query, feeds: &'a [Feed]) -> Reads<'a> {
        let (mut names, mut own) = (Vec::new(), Vec::new());
        for (name, _) in referenced_tables(query) {
            let feed = feeds.iter().find(|feed| feed.name == name);
            names.extend(feed.map_or_else(|| Some(plain(&name)), |feed| feed.table().cloned()));
            own.extend(feed);
        }
        self.reads(names, own)
    }

    fn reads<'a>(&'a self, names: impl IntoIterator<Item = TableName>, feeds: Vec<&'a Feed>) -> Reads<'a> {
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
    pub(crate) fn inputs<'a>(&'a self, model: &'a Definition) -> Reads<'a> {
        if model.body.is_err() {
            return Reads::default();
        }
        self.reads(model.references.iter().map(|(name, _)| name.clone()), model.feeds.iter().collect())
    }

    pub(crate) fn has_dependants(&self, model: &Definition) -> bool {
        self.definitions().get_index_of(&model.name).is_some_and(|position| !self.readers[position].is_empty())
    }

    /// Some definitions and all that they read, directly or not.
    pub(super) fn above(&self, positions: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        reach(positions.into_iter().collect(), |node| parents(self.definitions(), node))
    }

    /// A definition and all that read it, directly or not.
    pub(super) fn below(&self, position: usize) -> BTreeSet<usize> {
        reach(vec![position], |node| self.readers[node].iter().copied())
    }
}

fn reach<I: Iterator<Item = usize>>(mut pending: Vec<usize>, next: impl Fn(usize) -> I) -> BTreeSet<usize> {
    let mut seen: BTreeSet<usize> = pending.iter().copied().collect();
    while let Some(node) = pending.pop() {
        pending.extend(next(node).filter(|&neighbour| seen.insert(neighbour)));
    }
    seen
}
