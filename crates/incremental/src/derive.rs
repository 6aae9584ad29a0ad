//! Walks a plan, and gives each operator's rule the versions of its inputs.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_ir::{Column, JoinKind, Moment, Node, Rel, Scalar, Scan, View};
use recursive::recursive;

use crate::changed::{ChangeKind, ChangedSources};
use crate::delta::{Delta, Signs, weighted};
use crate::obstacle::{Obstacle, Result};
use crate::rules::{clock, inner_join, matching, outer_join, recompute};
use crate::versions::{Purpose, Versions};

pub(crate) struct Deriver<'m> {
    changed_sources: &'m ChangedSources,
    purpose: Purpose,
    pub(crate) weight: Column,
    done: HashMap<Rel, Versions>,
}

impl<'m> Deriver<'m> {
    pub(crate) fn new(changed_sources: &'m ChangedSources, purpose: Purpose) -> Self {
        Self {
            changed_sources,
            purpose,
            weight: Column::new("_weight", DataType::Int64),
            done: HashMap::new(),
        }
    }

    #[recursive]
    pub(crate) fn versions(&mut self, rel: &Rel) -> Result<Versions> {
        if !self.done.contains_key(rel) {
            let versions = self.derive(rel)?;
            self.done.insert(rel.clone(), versions);
        }
        Ok(self.done[rel].clone())
    }

    fn derive(&mut self, rel: &Rel) -> Result<Versions> {
        if let Some(function) = rel.volatile_function() {
            return Err(Obstacle::Volatile(function));
        }
        let (parts, conditions) = rel.reorderable_joins();
        if parts.len() > 1 && !conditions.iter().any(Scalar::reads_clock) {
            let parts = parts.iter().map(|part| self.versions(part)).collect::<Result<Vec<_>>>()?;
            return Ok(inner_join::versions(rel.columns(), &parts, &conditions, self.purpose));
        }
        if let Node::Scan(scan) = rel.node() {
            return self.source(rel, scan);
        }
        let inputs = rel
            .inputs()
            .into_iter()
            .map(|input| self.versions(input))
            .collect::<Result<Vec<_>>>()?;
        let over = |side: fn(&Versions) -> &Rel| {
            rel.with_inputs(&inputs.iter().map(side).cloned().collect::<Vec<_>>())
        };
        let ticks =
            self.changed_sources.clock && rel.scalars().into_iter().any(Scalar::reads_clock);
        let (mut before, after) = (over(|input| &input.before), over(|input| &input.after));
        if ticks {
            before = before.map_scalars(&mut clock::earlier);
        }
        let (columns, weight) = (rel.columns(), &self.weight);
        let delta = match (rel.node(), inputs.as_slice()) {
            (Node::Filter { conditions, .. }, [input]) if ticks => clock::filter(conditions, input),
            _ if ticks => Delta::replacing(&before, &after, weight),
            _ if inputs.iter().all(|input| input.delta.is_empty()) => {
                Delta::new(columns, weight, [], Signs::Positive)
            }
            (Node::Project { items, .. }, [input]) => {
                let items = items.iter().cloned().chain([(weight.clone(), weight.scalar())]);
                input.delta.safe_for(rel.scalars()).map(columns, |change| change.project(items))
            }
            (Node::Filter { conditions, .. }, [input]) => {
                input.delta.safe_for(conditions).filter(conditions)
            }
            (Node::Unnest(_), [input]) => input
                .delta
                .safe_for(rel.scalars())
                .map(columns, |change| rel.with_inputs(std::slice::from_ref(change))),
            (Node::Union { .. }, [first, rest @ ..]) => rest
                .iter()
                .fold(first.delta.clone(), |sum, input| sum.plus(input.delta.clone()))
                .merged(),
            (Node::Join(join), [left, right]) => match join.kind {
                JoinKind::Inner => {
                    inner_join::versions(columns, &inputs, &join.conditions, self.purpose).delta
                }
                JoinKind::Left | JoinKind::Full => {
                    outer_join::delta(columns, join, left, right, self.purpose)
                }
                _ => matching::delta(&join.kind, &join.conditions, left, right, self.purpose),
            },
            (Node::Aggregate(_) | Node::Window(_) | Node::TopK(_), [input]) => {
                recompute::delta(rel, input, None)
            }
            (Node::Recursive(recursive), _) if self.purpose.reads_after() => {
                return Err(Obstacle::Recursive(recursive.name.clone()));
            }
            _ => Delta::replacing(&before, &after, weight),
        };
        Ok(Versions { before, after, delta })
    }

    fn source(&self, rel: &Rel, scan: &Scan) -> Result<Versions> {
        let (columns, weight) = (rel.columns(), &self.weight);
        let view = |view| Rel::from(Node::Scan(Scan { view, ..scan.clone() }));
        let (change, signs) = match self.changed_sources.sources.get(&scan.source) {
            None => {
                let delta = Delta::new(columns, weight, [], Signs::Positive);
                return Ok(Versions { before: rel.clone(), after: rel.clone(), delta });
            }
            Some(ChangeKind::Appended) => {
                (weighted(&view(View::Appended), weight, 1), Signs::Positive)
            }
            // A caller's change may list an unchanged row with both signs.
            Some(ChangeKind::Changed) => (
                view(View::Change(weight.clone())),
                if self.purpose.reads_after() { Signs::Consolidated } else { Signs::Real },
            ),
        };
        let (before, delta) =
            (view(View::At(Moment::Before)), Delta::new(columns, weight, [change], signs));
        let after = if self.purpose.reads_after() {
            rel.clone()
        } else {
            let sum =
                Rel::union(delta.rel().columns(), [weighted(&before, weight, 1), delta.rel()]);
            sum.consolidate(weight).repeat(weight.scalar())?.select(columns)
        };
        Ok(Versions { before, after, delta })
    }
}
