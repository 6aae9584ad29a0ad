//! What is to be drawn.

use crate::text;

const LONGEST_NAME: usize = 256;

/// Which way the edges point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    TopDown,
    LeftToRight,
}

/// Picks a node's colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// White.
    Plain,
    /// Blue.
    Source,
    /// Amber.
    Change,
    /// Violet.
    Combine,
    /// Teal.
    State,
    /// Green.
    Good,
    /// Red.
    Bad,
    /// Grey.
    Muted,
}

impl Kind {
    /// The fill and the outline.
    pub(crate) fn colours(self) -> (&'static str, &'static str) {
        match self {
            Self::Plain => ("#ffffff", "#8a94a3"),
            Self::Source => ("#e3effd", "#3b78c9"),
            Self::Change => ("#fff1d1", "#c98a0c"),
            Self::Combine => ("#efe8fc", "#7d59c4"),
            Self::State => ("#dcf4f1", "#1f9185"),
            Self::Good => ("#e2f5df", "#3f9336"),
            Self::Bad => ("#fde4e2", "#c9413a"),
            Self::Muted => ("#f1f2f4", "#b4bac4"),
        }
    }
}

/// A node of the graph that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) kind: Kind,
    /// The title, unwrapped.
    pub(crate) name: String,
    pub(crate) title: Vec<String>,
    pub(crate) details: Vec<String>,
}

/// Boxes of text, and arrows between them. The branches of a tree are drawn in the order of their
/// edges.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(crate) caption: String,
    pub(crate) direction: Direction,
    pub(crate) nodes: Vec<Node>,
    pub(crate) edges: Vec<(usize, usize)>,
}

impl Graph {
    /// An empty caption takes no room.
    pub fn new(caption: &str, direction: Direction) -> Self {
        Self { caption: text::printable(caption), direction, nodes: Vec::new(), edges: Vec::new() }
    }

    /// Long lines are wrapped, and a box that would be very tall is cut short.
    pub fn node<S: AsRef<str>>(
        &mut self,
        kind: Kind,
        title: &str,
        details: impl IntoIterator<Item = S>,
    ) -> NodeId {
        let name = text::printable(title).chars().take(LONGEST_NAME).collect();
        self.nodes.push(Node {
            kind,
            name,
            title: text::fitted([title], 3),
            details: text::fitted(details, 14),
        });
        NodeId(self.nodes.len() - 1)
    }

    /// Cycles are allowed, but an edge from a node to itself is left out.
    pub fn edge(&mut self, from: NodeId, to: NodeId) {
        if from != to {
            self.edges.push((from.0, to.0));
        }
    }
}
