//! Graphviz's language.

use crate::{Direction, Graph};

/// One digraph, with a cluster for each graph. All run in the direction of the first.
pub fn dot(graphs: &[Graph]) -> String {
    let sideways = graphs.first().is_some_and(|graph| graph.direction == Direction::LeftToRight);
    let mut text = format!(
        "digraph {{\n  rankdir={};\n  fontname=\"sans-serif\";\n  \
         node [shape=box, style=\"rounded,filled\", fontname=\"monospace\", fontsize=11];\n",
        if sideways { "LR" } else { "TB" }
    );
    for (panel, graph) in graphs.iter().enumerate() {
        text +=
            &format!("  subgraph cluster_{panel} {{\n    label=\"{}\";\n", escaped(&graph.caption));
        text += "    peripheries=0;\n";
        for (at, node) in graph.nodes.iter().enumerate() {
            let label: String =
                node.title.iter().chain(&node.details).map(|line| escaped(line) + "\\l").collect();
            let (fill, outline) = node.kind.colours();
            text += &format!(
                "    n{panel}_{at} [label=\"{label}\", fillcolor=\"{fill}\", color=\"{outline}\"];\n"
            );
        }
        text.extend(
            graph.edges.iter().map(|(from, to)| format!("    n{panel}_{from} -> n{panel}_{to};\n")),
        );
        text += "  }\n";
    }
    text + "}\n"
}

/// Graphviz reads HTML entities in any label.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
