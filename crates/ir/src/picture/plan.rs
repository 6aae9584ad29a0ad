//! A plan: its tables at the top, and rows flowing down to its result.

use std::collections::HashMap;

use atoll_picture::{Direction, Graph, Kind, NodeId};
use atoll_scalar::{Column, Moment, Scalar};

use super::MOST_NODES;
use crate::display::Printer;
use crate::{JoinKind, Node, Rel, Source, View};

/// An operator that several others read is drawn once. A table is drawn again for each, which
/// spares long edges.
pub fn plan_picture(caption: &str, plan: &Rel) -> Graph {
    let nodes = plan.nodes();
    let mut drawing = Drawing {
        graph: Graph::new(caption, Direction::TopDown),
        printer: Printer::readable(&nodes),
        drawn: HashMap::new(),
    };
    for rel in nodes.iter().skip(nodes.len().saturating_sub(MOST_NODES)) {
        if rel == plan || !is_table(rel) {
            let node = drawing.draw(rel);
            drawing.drawn.insert(rel.clone(), node);
        }
    }
    drawing.graph
}

/// A scan, perhaps filtered and then projected.
fn is_table(rel: &Rel) -> bool {
    let rel = if let Node::Project { input, .. } = rel.node() { input } else { rel };
    let rel = if let Node::Filter { input, .. } = rel.node() { input } else { rel };
    matches!(rel.node(), Node::Scan(_))
}

struct Drawing {
    graph: Graph,
    printer: Printer,
    drawn: HashMap<Rel, NodeId>,
}

impl Drawing {
    fn draw(&mut self, rel: &Rel) -> NodeId {
        let (kind, title, details) = describe(rel, &mut self.printer);
        let node = self.graph.node(kind, &title, details);
        for input in rel.inputs() {
            let input = match self.drawn.get(input) {
                Some(drawn) => *drawn,
                None if is_table(input) => self.draw(input),
                None => self.graph.node(Kind::Muted, "…", ["too large to draw"]),
            };
            self.graph.edge(input, node);
        }
        node
    }
}

fn describe(rel: &Rel, printer: &mut Printer) -> (Kind, String, Vec<String>) {
    let mut each = |scalars: &[Scalar]| {
        scalars.iter().map(|scalar| printer.scalar(scalar)).collect::<Vec<_>>()
    };
    let (kind, title, details) = match rel.node() {
        Node::Scan(scan) => {
            let source = match &scan.source {
                Source::Table(name) => name.to_string(),
                Source::Stage(index) => format!("stage {}", index + 1),
                Source::LastRound => "the last round".into(),
            };
            let (kind, title) = match scan.view {
                View::At(Moment::After) => (Kind::Source, source),
                View::At(Moment::Before) => (Kind::Source, format!("{source} (before)")),
                View::Change(_) => (Kind::Change, format!("Change of {source}")),
                View::Appended => (Kind::Change, format!("Appended to {source}")),
            };
            return (kind, title, vec![printer.columns(rel.columns())]);
        }
        Node::Values { columns, rows } => {
            let rows: Vec<_> =
                rows.iter().map(|row| format!("({})", each(row).join(", "))).collect();
            let title = if rows.is_empty() { "Empty" } else { "Values" };
            (Kind::Source, title, [vec![printer.columns(columns)], rows].concat())
        }
        Node::Filter { conditions, .. } => (Kind::Plain, "Filter", each(conditions)),
        Node::Project { items, .. } => {
            let (passed, made): (Vec<_>, Vec<_>) =
                items.iter().partition(|(own, value)| value.as_column() == Some(own));
            let passed: Vec<Column> =
                passed.into_iter().map(|(column, _)| column.clone()).collect();
            let mut lines = vec![printer.columns(&passed)];
            lines.extend(made.into_iter().map(|(column, value)| printer.item(column, value)));
            (Kind::Plain, "Project", lines)
        }
        Node::Unnest(unnest) => {
            let made = printer.columns(&rel.columns()[unnest.input.columns().len()..]);
            let title = if unnest.outer { "Outer unnest" } else { "Unnest" };
            (Kind::Plain, title, vec![format!("{made} := {}", printer.scalar(&unnest.array))])
        }
        Node::Join(join) => {
            let conditions = each(&join.conditions);
            let title = match &join.kind {
                JoinKind::Inner if conditions.is_empty() => "Cross join".into(),
                JoinKind::Mark(mark) => {
                    format!("Mark {} by join", printer.columns(std::slice::from_ref(mark)))
                }
                kind => format!("{kind:?} join"),
            };
            return (Kind::Combine, title, conditions);
        }
        Node::Union { .. } => (Kind::Good, "Union all", Vec::new()),
        Node::Aggregate(aggregate) if aggregate.calls.is_empty() => {
            (Kind::State, "Distinct", vec![printer.columns(&aggregate.keys)])
        }
        Node::Aggregate(aggregate) => {
            let keys = (!aggregate.keys.is_empty())
                .then(|| format!("by {}", printer.columns(&aggregate.keys)));
            let calls = aggregate
                .calls
                .iter()
                .map(|(column, call)| printer.call(column, &call.function, &call.args));
            (Kind::State, "Aggregate", keys.into_iter().chain(calls).collect())
        }
        Node::Window(window) => {
            let mut lines = vec![printer.over(&window.partition, &window.order)];
            lines.extend(
                window.calls.iter().map(|(column, call)| printer.window_call(column, call)),
            );
            (Kind::State, "Window", lines)
        }
        Node::TopK(top) => {
            return (
                Kind::State,
                Printer::top(top),
                vec![printer.over(&top.partition, &top.order)],
            );
        }
        Node::Net { .. } => (Kind::Change, "Net", vec!["cancels rows by their weights".into()]),
        Node::Recursive(recursive) => (Kind::State, "Recursive", vec![recursive.name.clone()]),
    };
    (kind, title.into(), details)
}
