//! Searches of a graph whose nodes are numbers. None recurses, so a graph may be of any depth.

use std::collections::{BTreeSet, HashMap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

/// The nodes in an order, and the cycles that kept some from their place in it.
pub struct Sorted {
    /// Each after its parents, and otherwise by number.
    pub order: Vec<usize>,
    pub tangles: Vec<Tangle>,
}

/// Nodes that all lead to each other.
pub struct Tangle {
    pub members: BTreeSet<usize>,
    /// A shortest way from the first member back to itself, from child to parent.
    pub cycle: Vec<usize>,
}

pub fn sort<I: Iterator<Item = usize>>(count: usize, parents: impl Fn(usize) -> I) -> Sorted {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = (0..count).map(|_| graph.add_node(())).collect();
    for &node in &nodes {
        for parent in parents(node.index()) {
            graph.add_edge(node, nodes[parent], ());
        }
    }
    let is_tangle =
        |nodes: &Vec<NodeIndex>| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]);
    let tangles = kosaraju_scc(&graph).into_iter().filter(is_tangle).map(|component| {
        let members = component.iter().map(|node| node.index()).collect();
        Tangle { cycle: cycle(&members, &parents), members }
    });

    let (mut order, mut search) = (Vec::new(), DfsPostOrder::empty(&graph));
    for &node in &nodes {
        search.move_to(node);
        order.extend(std::iter::from_fn(|| search.next(&graph)).map(NodeIndex::index));
    }
    Sorted { order, tangles: tangles.collect() }
}

fn cycle<I: Iterator<Item = usize>>(
    members: &BTreeSet<usize>,
    parents: impl Fn(usize) -> I,
) -> Vec<usize> {
    let Some(&start) = members.first() else { return Vec::new() };
    let mut reached_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for parent in parents(node).filter(|parent| members.contains(parent)) {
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
    path
}

/// Some nodes, and all that `next` leads to from them.
pub fn reach<I: Iterator<Item = usize>>(
    mut pending: Vec<usize>,
    next: impl Fn(usize) -> I,
) -> BTreeSet<usize> {
    let mut seen: BTreeSet<usize> = pending.iter().copied().collect();
    while let Some(node) = pending.pop() {
        pending.extend(next(node).filter(|&neighbour| seen.insert(neighbour)));
    }
    seen
}
