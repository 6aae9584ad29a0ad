//! Drops the columns that nothing reads.
//!
//! ```text
//! Project name                         Project name
//!   Filter age > 30               ⇒      Filter age > 30
//!     Scan (id, name, age, city)           Scan (name, age)
//! ```
//!
//! Scans then read less and stages store less, and an update to an unused column cancels out of a
//! change.

use std::collections::HashMap;

use atoll_scalar::{Column, Scalar};
use recursive::recursive;

use crate::{JoinKind, Node, Rel, Scan, SortKey, Source};

/// The plan for just these columns, in this order.
pub fn prune(rel: &Rel, needed: &[Column]) -> Rel {
    Pruner::default().exactly(rel, needed)
}

#[derive(Default)]
struct Pruner {
    done: HashMap<(Rel, Vec<Column>), Rel>,
}

impl Pruner {
    fn exactly(&mut self, rel: &Rel, needed: &[Column]) -> Rel {
        self.at_least(rel, needed).select(needed)
    }

    /// A plan with those of `needed` that `rel` has, and perhaps others that it reads anyway.
    #[recursive]
    fn at_least(&mut self, rel: &Rel, needed: &[Column]) -> Rel {
        let whole = rel.is_volatile()
            || matches!(
                rel.node(),
                Node::Recursive(_) | Node::Scan(Scan { source: Source::LastRound, .. })
            );
        let key = (rel.clone(), if whole { rel.columns().to_vec() } else { among(rel, needed) });
        if !self.done.contains_key(&key) {
            let pruned = self.narrow(rel, &key.1);
            self.done.insert(key.clone(), pruned);
        }
        self.done[&key].clone()
    }

    fn narrow(&mut self, rel: &Rel, needed: &[Column]) -> Rel {
        fn kept<T: Clone>(pairs: &[(Column, T)], needed: &[Column]) -> Vec<(Column, T)> {
            pairs.iter().filter(|(column, _)| needed.contains(column)).cloned().collect()
        }
        fn and_read<'a>(
            columns: &[Column],
            scalars: impl IntoIterator<Item = &'a Scalar>,
        ) -> Vec<Column> {
            columns.iter().cloned().chain(scalars.into_iter().flat_map(Scalar::columns)).collect()
        }
        let and_keys = |partition: &[Column], order: &[SortKey]| -> Vec<Column> {
            needed
                .iter()
                .chain(partition)
                .chain(order.iter().map(|key| &key.column))
                .cloned()
                .collect()
        };
        match rel.node() {
            Node::Scan(scan) => {
                Node::Scan(Scan { columns: kept(&scan.columns, needed), ..scan.clone() }).into()
            }
            Node::Values { columns, rows } => {
                let narrow = |row: &Vec<Scalar>| {
                    columns
                        .iter()
                        .zip(row)
                        .filter(|(c, _)| needed.contains(c))
                        .map(|(_, v)| v.clone())
                        .collect()
                };
                Node::Values { columns: needed.to_vec(), rows: rows.iter().map(narrow).collect() }
                    .into()
            }
            Node::Project { input, items } => {
                let items = kept(items, needed);
                self.at_least(input, &and_read(&[], items.iter().map(|(_, scalar)| scalar)))
                    .project(items)
            }
            Node::Union { inputs } => {
                Rel::union(needed, inputs.iter().map(|input| self.at_least(input, needed)))
            }
            Node::Join(join) if matches!(&join.kind, JoinKind::Mark(mark) if !needed.contains(mark)) => {
                self.at_least(&join.left, needed)
            }
            Node::Aggregate(aggregate) => {
                let calls = kept(&aggregate.calls, needed);
                let read = and_read(&aggregate.keys, calls.iter().flat_map(|(_, call)| &call.args));
                self.exactly(&aggregate.input, &among(&aggregate.input, &read))
                    .aggregate(&aggregate.keys, calls)
            }
            Node::Window(window) => {
                let calls = kept(&window.calls, needed);
                if calls.is_empty() {
                    return self.at_least(&window.input, needed);
                }
                let keys = and_keys(&window.partition, &window.order);
                let read = among(
                    &window.input,
                    &and_read(&keys, calls.iter().flat_map(|(_, call)| &call.args)),
                );
                self.exactly(&window.input, &read).window(&window.partition, &window.order, calls)
            }
            Node::TopK(top) => {
                let read = among(&top.input, &and_keys(&top.partition, &top.order));
                rel.with_inputs(&[self.exactly(&top.input, &read)])
            }
            // Every column decides which rows cancel.
            Node::Net { input, weight } => self.exactly(input, input.columns()).consolidate(weight),
            Node::Join(join) => {
                let read = and_read(needed, &join.conditions);
                // Inner joins stay one tree, to be reordered. The rule of any other nets its
                // inputs, so they are bare.
                let inputs = [&join.left, &join.right].map(|input| match join.kind {
                    JoinKind::Inner => self.at_least(input, &read),
                    _ => self.exactly(input, &among(input, &read)),
                });
                rel.with_inputs(&inputs)
            }
            Node::Filter { .. } | Node::Unnest(_) | Node::Recursive(_) => {
                let read = and_read(needed, rel.scalars());
                rel.with_inputs(
                    &rel.inputs()
                        .into_iter()
                        .map(|input| self.at_least(input, &read))
                        .collect::<Vec<_>>(),
                )
            }
        }
    }
}

/// Those of `columns` that `rel` has, in its order.
fn among(rel: &Rel, columns: &[Column]) -> Vec<Column> {
    rel.columns().iter().filter(|column| columns.contains(column)).cloned().collect()
}
