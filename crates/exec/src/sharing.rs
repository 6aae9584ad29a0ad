//! Which parts of a plan are small, and which are worth computing once.

use std::collections::HashSet;

use atoll_ir::{JoinKind, Node, Rel, Source, View};
use itertools::Itertools;

pub struct Sharing {
    /// The nodes whose size follows from a change, and not from a table.
    pub driven: HashSet<Rel>,
    /// The nodes to compute once for several readers.
    pub shared: HashSet<Rel>,
}

impl Sharing {
    pub fn of(root: &Rel) -> Self {
        let nodes = root.nodes();
        let mut driven = HashSet::new();
        for rel in &nodes {
            let inputs: Vec<bool> =
                rel.inputs().into_iter().map(|input| driven.contains(input)).collect();
            let is_driven = match rel.node() {
                Node::Scan(scan) => {
                    !matches!(scan.view, View::At(_)) || scan.source == Source::LastRound
                }
                Node::Values { .. } | Node::Recursive(_) => false,
                Node::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) => {
                    inputs.contains(&true)
                }
                Node::Join(join) if join.kind != JoinKind::Full => inputs[0],
                _ => !inputs.contains(&false),
            };
            driven.extend(is_driven.then(|| rel.clone()));
        }
        // A whole table is not shared: each reader wants other keys of it.
        let repeated = nodes.iter().flat_map(|rel| rel.inputs()).duplicates();
        let shared =
            repeated.filter(|rel| driven.contains(rel) || rel.is_volatile()).cloned().collect();
        Self { driven, shared }
    }
}
