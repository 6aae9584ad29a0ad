//! The workflow as a picture, with the sources that its models read.

use std::fmt::Write;

use atoll_ir::TableName;
use atoll_picture::{Direction, Graph, Kind};
use indexmap::IndexSet;
use itertools::Itertools;

use super::{Node, Workflow};
use crate::NodeKind;

/// Boxes are numbered: first the nodes, then the sources.
struct Outline {
    sources: IndexSet<TableName>,
    edges: Vec<(usize, usize)>,
}

impl Workflow {
    pub fn svg(&self) -> String {
        atoll_picture::svg(&[self.picture(|node| (node.kind.colour(), node.kind.label().into()))])
    }

    pub fn dot(&self) -> String {
        atoll_picture::dot(&[self.picture(|node| (node.kind.colour(), node.kind.label().into()))])
    }

    /// `look` gives each node's colour, and the line under its name.
    pub fn picture(&self, look: impl Fn(&Node) -> (Kind, String)) -> Graph {
        let Outline { sources, edges } = self.outline();
        let mut graph = Graph::new("", Direction::LeftToRight);
        let mut boxes = Vec::new();
        for node in &self.nodes {
            let (kind, detail) = look(node);
            boxes.push(graph.node(kind, &node.name, [detail]));
        }
        boxes.extend(
            sources.iter().map(|source| graph.node(Kind::Source, &source.to_string(), ["source"])),
        );
        edges.into_iter().for_each(|(from, to)| graph.edge(boxes[from], boxes[to]));
        graph
    }

    pub fn mermaid(&self) -> String {
        let Outline { sources, edges } = self.outline();
        let nodes = self.nodes.iter().map(|node| match node.kind.is_model() {
            true => format!("[{}]", mermaid_text(&node.name)),
            false => format!("([{}])", mermaid_text(&node.name)),
        });
        let sources =
            sources.iter().map(|source| format!("[({})]", mermaid_text(&source.to_string())));
        let boxes = nodes
            .chain(sources)
            .enumerate()
            .map(|(number, shape)| format!("    n{number}{shape}\n"));
        let edges = edges.iter().map(|(from, to)| format!("    n{from} --> n{to}\n"));
        format!("flowchart LR\n{}", boxes.chain(edges).format(""))
    }

    fn outline(&self) -> Outline {
        let (mut sources, mut edges) = (IndexSet::new(), Vec::new());
        for (place, node) in self.nodes.iter().enumerate() {
            let read = node
                .sources
                .iter()
                .map(|name| self.nodes.len() + sources.insert_full(TableName::dotted(name)).0);
            edges.extend(node.parents.iter().copied().chain(read).map(|from| (from, place)));
        }
        Outline { sources, edges }
    }
}

impl NodeKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::MaterializedView => "materialized view",
            Self::StreamingTable => "streaming table",
            Self::Command => "command",
            Self::Sql => "SQL file",
            Self::Notebook => "notebook",
        }
    }

    fn colour(self) -> Kind {
        match self {
            Self::MaterializedView => Kind::State,
            Self::StreamingTable => Kind::Combine,
            Self::Command | Self::Sql | Self::Notebook => Kind::Change,
        }
    }
}

/// Quoted, with every sign that Mermaid or HTML could act on as an entity.
fn mermaid_text(name: &str) -> String {
    let mut text = String::from('"');
    for letter in name.chars() {
        match letter.is_alphanumeric() || "_-. ".contains(letter) {
            true => text.push(letter),
            false => drop(write!(text, "#{};", u32::from(letter))),
        }
    }
    text + "\""
}
