//! Which columns of which tables each column of a model is computed from, read off its plan.

use std::collections::{BTreeSet, HashMap, HashSet};

use atoll_ir::{Column, JoinKind, Node, Query, Scalar, Source, TableName};
use atoll_statements::{Feed, FeedKind};
use itertools::Itertools;
use serde::Serialize;

use crate::model::{Planned, change_events};
use crate::plan;

#[derive(Clone, Debug, Serialize)]
pub struct Lineage {
    /// The tables, and paths of files, that it reads. Temporary views are seen through.
    pub inputs: Vec<String>,
    pub columns: Vec<ColumnLineage>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ColumnLineage {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
    /// What its values are computed from. Columns that only filter or join rows are not among them.
    pub origins: BTreeSet<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub table: String,
    pub column: String,
}

pub(crate) fn of(planned: &Planned, feeds: &[&Feed]) -> Lineage {
    let label = |name: &TableName| match feeds
        .iter()
        .find(|feed| feed.name == *name)
        .map(|feed| &feed.kind)
    {
        Some(FeedKind::Appended { table, .. } | FeedKind::Past { table, .. }) => table.to_string(),
        Some(FeedKind::Files(files) | FeedKind::Listing(files)) => format!("'{}'", files.path),
        Some(FeedKind::Kafka { options, .. }) => options.to_string(),
        Some(FeedKind::SnapshotVersion(_)) => "the snapshot's version".into(),
        None => name.to_string(),
    };
    let flows = planned.flows.iter().map(|flow| Graph::of(&flow.query)).collect_vec();
    let view = planned.view.as_ref().map(|view| Graph::of(&view.model.query));
    let from_flows = |name: &str| flows.iter().flat_map(|flow| flow.origins(name)).collect_vec();
    let column = |field: &arrow::datatypes::FieldRef| {
        let through_events = |(table, column): (TableName, String)| match table == change_events()
            && !flows.is_empty()
        {
            true => from_flows(&column),
            false => vec![(table, column)],
        };
        let origins = match &view {
            Some(view) => view.origins(field.name()).into_iter().flat_map(through_events).collect(),
            None => from_flows(field.name()),
        };
        ColumnLineage {
            name: field.name().clone(),
            data_type: atoll_scalar::type_name(field.data_type(), Default::default()),
            origins: origins
                .into_iter()
                .map(|(table, column)| Origin { table: label(&table), column })
                .collect(),
        }
    };
    let readers = if flows.is_empty() { view.as_slice() } else { &flows[..] };
    let inputs =
        readers.iter().flat_map(|graph| graph.query.rel.sources()).filter_map(
            |source| match source {
                Source::Table(name) => Some(label(&name)),
                _ => None,
            },
        );
    Lineage {
        inputs: inputs.unique().collect(),
        columns: planned.schema.fields().iter().map(column).collect(),
    }
}

/// A column keeps its identity through a plan, so one map of what each is made from covers all of
/// it.
struct Graph<'a> {
    query: &'a Query,
    made_from: HashMap<Column, Vec<Column>>,
    scanned: HashMap<Column, Vec<(TableName, String)>>,
}

impl<'a> Graph<'a> {
    fn of(query: &'a Query) -> Self {
        let (mut made_from, mut scanned) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let mut link = |column: &Column, values: &[Scalar]| {
            made_from
                .entry(column.clone())
                .or_default()
                .extend(values.iter().flat_map(Scalar::columns));
        };
        for rel in query.rel.nodes() {
            match rel.node() {
                Node::Scan(scan) if let Source::Table(table) = &scan.source => {
                    for (column, name) in &scan.columns {
                        scanned
                            .entry(column.clone())
                            .or_default()
                            .push((table.clone(), name.clone()));
                    }
                }
                Node::Project { items, .. } => items
                    .iter()
                    .for_each(|(column, value)| link(column, std::slice::from_ref(value))),
                Node::Unnest(unnest) => {
                    unnest
                        .position
                        .iter()
                        .chain([&unnest.element])
                        .for_each(|c| link(c, std::slice::from_ref(&unnest.array)));
                }
                Node::Join(join) if let JoinKind::Mark(mark) = &join.kind => {
                    link(mark, &join.conditions)
                }
                Node::Aggregate(aggregate) => {
                    aggregate.calls.iter().for_each(|(column, call)| link(column, &call.args))
                }
                Node::Window(window) => {
                    window.calls.iter().for_each(|(column, call)| link(column, &call.args))
                }
                Node::Recursive(recursive) => {
                    let rounds = recursive.step.nodes();
                    let last_rounds = rounds.iter().filter(
                        |rel| matches!(rel.node(), Node::Scan(s) if s.source == Source::LastRound),
                    );
                    last_rounds
                        .flat_map(|last| last.columns().iter().zip(rel.columns()))
                        .for_each(|(c, of)| link(c, &[of.scalar()]));
                }
                _ => {}
            }
        }
        Self { query, made_from, scanned }
    }

    fn origins(&self, output: &str) -> Vec<(TableName, String)> {
        let mut pending =
            plan::output(self.query, output).map(|(_, column)| column).into_iter().collect_vec();
        let (mut seen, mut origins) = (HashSet::new(), Vec::new());
        while let Some(column) = pending.pop() {
            if seen.insert(column) {
                origins.extend(self.scanned.get(column).into_iter().flatten().cloned());
                pending.extend(self.made_from.get(column).into_iter().flatten());
            }
        }
        origins
    }
}
