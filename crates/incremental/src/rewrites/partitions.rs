//! How much of each partition a window or a top-k stores, and how much of it a change makes it
//! recompute.
//!
//! ```text
//! Filter r <= 10                           stage 0:  Filter r <= 52
//!   Window by k: r = rank()         ⇒                  Window by k: r = rank()
//!                                          stage 1:  Filter r <= 10
//! ```
//!
//! A bound on a rank lets the window store just its first ranks. In large partitions those, and a
//! top-k, keep some to spare, so that losing one seldom means reading the partition again.

use std::collections::{HashMap, HashSet};

use atoll_ir::{Column, Node, Rel, SortKey, TopK, Window, WindowFunction, highest_rank};
use itertools::Itertools;

use super::{Chooser, Runs};

/// Operators are known by their columns, which stay the same while the plan is cut.
#[derive(Default)]
pub(crate) struct Partitions {
    /// By the column of the rank.
    first_ranks: HashMap<Column, FirstRanks>,
    /// The first result of each window whose partitions are small.
    small: HashSet<Column>,
    with_spares: HashSet<(Vec<Column>, Vec<SortKey>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct FirstRanks {
    pub(crate) needed: u64,
    pub(crate) stored: u64,
}

impl Partitions {
    pub(super) fn of(plan: &Rel, chooser: &mut Chooser) -> Self {
        let (mut partitions, nodes) = (Self::default(), plan.nodes());
        let readers = nodes.iter().flat_map(|rel| rel.inputs()).counts();
        for rel in &nodes {
            match rel.node() {
                Node::Filter { input, .. } if readers[input] == 1 => {
                    partitions.bound_ranks(rel, chooser)
                }
                Node::Window(Window { input, partition, order, calls })
                    if !order.is_empty() && !partition.is_empty() =>
                {
                    let is_small =
                        chooser.takes("small-partitions", rel, Runs::Anywhere, |facts| {
                            facts.has_small_groups(input, partition)
                        });
                    partitions.small.extend(is_small.then(|| calls[0].0.clone()));
                }
                Node::TopK(TopK { input, partition, order, limit: Some(_), .. })
                    if !partition.is_empty() =>
                {
                    let has_spares = chooser.takes("spare-rows", rel, Runs::Anywhere, |facts| {
                        facts.has_large_groups(input, partition)
                    });
                    partitions
                        .with_spares
                        .extend(has_spares.then(|| (partition.clone(), order.clone())));
                }
                _ => {}
            }
        }
        partitions
    }

    fn bound_ranks(&mut self, filter: &Rel, chooser: &mut Chooser) {
        let Node::Filter { input, conditions } = filter.node() else { return };
        let Node::Window(Window { input, partition, calls, .. }) = input.node() else { return };
        // These do not depend on the rows that come later.
        use WindowFunction::{DenseRank, Rank, RowNumber};
        if !calls.iter().all(|(_, call)| matches!(call.function, Rank | DenseRank | RowNumber)) {
            return;
        }
        let ranks = calls.iter().filter(|(_, call)| call.function != RowNumber);
        let mut bounds = ranks
            .cartesian_product(conditions)
            .filter_map(|((rank, _), condition)| Some((rank, highest_rank(condition, rank)?.0)));
        let Some((rank, needed)) = bounds.next().filter(|(_, needed)| *needed > 0) else { return };
        if chooser.takes("first-ranks", filter, Runs::Anywhere, |_| true) {
            let has_spares = chooser.takes("spare-rows", filter, Runs::Anywhere, |facts| {
                partition.is_empty() || facts.has_large_groups(input, partition)
            });
            let stored = if has_spares { with_spares(needed) } else { needed };
            self.first_ranks.insert(rank.clone(), FirstRanks { needed, stored });
        }
    }

    /// The rank by which a window need store only its first rows.
    pub(crate) fn first_ranks<'w>(&self, window: &'w Window) -> Option<(&'w Column, FirstRanks)> {
        window.calls.iter().find_map(|(rank, _)| Some((rank, *self.first_ranks.get(rank)?)))
    }

    pub(crate) fn are_small(&self, window: &Window) -> bool {
        self.small.contains(&window.calls[0].0)
    }

    /// How many rows of each partition to store, so that the first `needed` are at hand.
    pub(crate) fn rows_to_store(&self, top: &TopK, needed: u64) -> u64 {
        let has_spares = top.partition.is_empty()
            || self.with_spares.contains(&(top.partition.clone(), top.order.clone()));
        if has_spares { with_spares(needed) } else { needed }
    }
}

fn with_spares(needed: u64) -> u64 {
    needed.saturating_mul(2).saturating_add(32)
}
