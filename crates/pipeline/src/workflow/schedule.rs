//! Of the nodes whose dependencies have ended, the next is the one with the longest way still to
//! go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use atoll_project::paths::reach;

use super::Workflow;

pub(super) struct Schedule {
    children: Vec<Vec<usize>>,
    /// How many of each node's dependencies have yet to succeed.
    awaited: Vec<usize>,
    /// From each node's start to the end of the last node below it.
    remaining: Vec<Duration>,
    ready: BinaryHeap<(Duration, Reverse<usize>)>,
}

impl Schedule {
    /// `lengths` are the times that the nodes are expected to take.
    pub(super) fn new(workflow: &Workflow, lengths: &[Duration]) -> Self {
        let children = workflow.children();
        let remaining = remaining(&children, lengths);
        let awaited: Vec<_> = workflow.nodes.iter().map(|node| node.parents.len()).collect();
        let ready = (0..awaited.len())
            .filter(|&node| awaited[node] == 0)
            .map(|node| (remaining[node], Reverse(node)));
        Self { ready: ready.collect(), children, awaited, remaining }
    }

    pub(super) fn next(&mut self) -> Option<usize> {
        self.ready.pop().map(|(_, Reverse(node))| node)
    }

    pub(super) fn succeeded(&mut self, node: usize) {
        for &child in &self.children[node] {
            self.awaited[child] -= 1;
            if self.awaited[child] == 0 {
                self.ready.push((self.remaining[child], Reverse(child)));
            }
        }
    }

    /// The nodes that now cannot run, but for those below one that `is_settled` already.
    pub(super) fn failed(&self, node: usize, is_settled: impl Fn(usize) -> bool) -> Vec<usize> {
        let below = reach(vec![node], |at| {
            self.children[at].iter().copied().filter(|&child| !is_settled(child))
        });
        below.into_iter().filter(|&other| other != node).collect()
    }

    /// The chain of nodes whose lengths add up to the most, first to last.
    pub(super) fn longest_path(&self, lengths: &[Duration]) -> Vec<usize> {
        let remaining = remaining(&self.children, lengths);
        let longest = |nodes: &mut dyn Iterator<Item = usize>| {
            nodes
                .filter(|&node| !remaining[node].is_zero())
                .max_by_key(|&node| (remaining[node], Reverse(node)))
        };
        let first = longest(&mut (0..lengths.len()));
        let path =
            std::iter::successors(first, |&node| longest(&mut self.children[node].iter().copied()));
        path.filter(|&node| !lengths[node].is_zero()).collect()
    }
}

fn remaining(children: &[Vec<usize>], lengths: &[Duration]) -> Vec<Duration> {
    let mut remaining = lengths.to_vec();
    for node in (0..lengths.len()).rev() {
        let below = children[node].iter().map(|&child| remaining[child]).max();
        remaining[node] = lengths[node].saturating_add(below.unwrap_or_default());
    }
    remaining
}
