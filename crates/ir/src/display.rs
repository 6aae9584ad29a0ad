//! Plans as indented text, for people.

use std::collections::{HashMap, HashSet};
use std::fmt;

use atoll_scalar::{Column, Dialect, Moment, Op, Scalar, quote_identifier, render};
use itertools::Itertools;
use recursive::recursive;

use crate::{
    Frame, FrameBound, JoinKind, Node, Rel, SortKey, Source, TopK, View, WindowCall, WindowFunction,
};

impl fmt::Display for Rel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::print(self))
    }
}

#[derive(Default)]
pub(crate) struct Printer {
    labels: HashMap<Column, String>,
    taken: HashMap<String, usize>,
    shared: HashSet<Rel>,
    numbers: HashMap<Rel, usize>,
    text: String,
}

impl Printer {
    /// Of columns with one label, that of the earliest of these nodes goes without a number.
    pub(crate) fn readable(nodes: &[Rel]) -> Self {
        let mut printer = Self::default();
        for node in nodes {
            printer.columns(node.columns());
        }
        printer
    }

    fn print(rel: &Rel) -> String {
        let nodes = rel.nodes();
        let mut printer = Self::readable(&nodes);
        let inputs = nodes.iter().flat_map(|node| node.inputs());
        printer.shared =
            inputs.duplicates().filter(|input| !input.inputs().is_empty()).cloned().collect();
        printer.tree(rel, 0);
        printer.text
    }

    #[recursive]
    fn tree(&mut self, rel: &Rel, depth: usize) {
        self.text.push_str(&"  ".repeat(depth));
        if let Some(number) = self.numbers.get(rel) {
            self.text.push_str(&format!("[{number}]\n"));
            return;
        }
        if self.shared.contains(rel) {
            self.numbers.insert(rel.clone(), self.numbers.len() + 1);
            self.text.push_str(&format!("[{}] ", self.numbers.len()));
        }
        let line = self.describe(rel);
        self.text.push_str(line.trim_end());
        self.text.push('\n');
        for input in rel.inputs() {
            self.tree(input, depth + 1);
        }
    }

    fn describe(&mut self, rel: &Rel) -> String {
        match rel.node() {
            Node::Scan(scan) => {
                let columns = self.columns(rel.columns());
                let source = match &scan.source {
                    Source::Table(name) => name.to_string(),
                    Source::Stage(index) => format!("stage {}", index + 1),
                    Source::LastRound => "the last round".into(),
                };
                let view = match scan.view {
                    View::At(Moment::After) => "Scan",
                    View::At(Moment::Before) => "Scan old",
                    View::Change(_) => "Change of",
                    View::Appended => "Appended to",
                };
                format!("{view} {source} ({columns})")
            }
            Node::Values { columns, rows } if rows.is_empty() => {
                format!("Empty ({})", self.columns(columns))
            }
            Node::Values { columns, rows } => {
                let rows =
                    rows.iter().map(|row| format!("({})", self.scalars(row, ", "))).join(", ");
                format!("Values ({}) {rows}", self.columns(columns))
            }
            Node::Filter { conditions, .. } => format!("Filter {}", self.conditions(conditions)),
            Node::Project { items, .. } => {
                format!(
                    "Project {}",
                    items.iter().map(|(column, scalar)| self.item(column, scalar)).join(", ")
                )
            }
            Node::Unnest(unnest) => {
                let made = self.columns(&rel.columns()[unnest.input.columns().len()..]);
                format!(
                    "{} {made} := {}",
                    if unnest.outer { "Outer unnest" } else { "Unnest" },
                    self.scalar(&unnest.array)
                )
            }
            Node::Join(join) => {
                let kind = match &join.kind {
                    JoinKind::Mark(mark) => format!("Mark {} by", self.label(mark)),
                    kind => format!("{kind:?}"),
                };
                let on = if join.conditions.is_empty() {
                    String::new()
                } else {
                    self.conditions(&join.conditions)
                };
                format!("{kind} join {}", clause("on", on))
            }
            Node::Union { .. } => "Union all".into(),
            Node::Aggregate(aggregate) if aggregate.calls.is_empty() => {
                format!("Distinct {}", self.columns(&aggregate.keys))
            }
            Node::Aggregate(aggregate) => {
                let calls = aggregate
                    .calls
                    .iter()
                    .map(|(column, call)| self.call(column, &call.function, &call.args));
                format!(
                    "Aggregate {} {}",
                    { calls }.join(", "),
                    clause("by", self.columns(&aggregate.keys))
                )
            }
            Node::Window(window) => {
                let calls = window
                    .calls
                    .iter()
                    .map(|(column, call)| self.window_call(column, call))
                    .join(", ");
                format!("Window {calls} {}", self.over(&window.partition, &window.order))
            }
            Node::TopK(top) => {
                format!("{} {}", Self::top(top), self.over(&top.partition, &top.order))
            }
            Node::Net { weight, .. } => format!("Net {}", self.label(weight)),
            Node::Recursive(_) => "Recursive".into(),
        }
    }

    pub(crate) fn item(&mut self, column: &Column, scalar: &Scalar) -> String {
        let (value, label) = (self.scalar(scalar), self.label(column));
        if value == label { value } else { format!("{label} := {value}") }
    }

    pub(crate) fn top(top: &TopK) -> String {
        let limit = top.limit.map_or("all".into(), |limit| limit.to_string());
        let offset = if top.offset > 0 { format!(" after {}", top.offset) } else { String::new() };
        format!("Top {limit}{offset}")
    }

    pub(crate) fn window_call(&mut self, column: &Column, call: &WindowCall) -> String {
        let text = match call.function {
            WindowFunction::Aggregate(function) => self.call(column, &function, &call.args),
            function => self.call(column, &function, &call.args),
        };
        let nulls = if call.ignore_nulls { " ignoring nulls" } else { "" };
        format!(
            "{text}{nulls}{}",
            call.frame.as_ref().map(|frame| self.frame(frame)).unwrap_or_default()
        )
    }

    pub(crate) fn call(
        &mut self,
        column: &Column,
        function: &dyn fmt::Debug,
        args: &[Scalar],
    ) -> String {
        format!(
            "{} := {}({})",
            self.label(column),
            format!("{function:?}").to_lowercase(),
            self.scalars(args, ", ")
        )
    }

    fn frame(&mut self, frame: &Frame) -> String {
        let [start, end] = [&frame.start, &frame.end].map(|bound| match bound {
            FrameBound::Unbounded => String::new(),
            FrameBound::Preceding(offset) => format!("-{}", self.scalar(offset)),
            FrameBound::CurrentRow => "0".into(),
            FrameBound::Following(offset) => format!("+{}", self.scalar(offset)),
        });
        format!(" {} {start}..{end}", if frame.by_rows { "rows" } else { "range" })
    }

    pub(crate) fn over(&mut self, partition: &[Column], order: &[SortKey]) -> String {
        let partition = clause("per", self.columns(partition));
        let mut keys = order.iter().map(|key| {
            let direction = match (key.descending, key.nulls_first) {
                (false, true) => "",
                (false, false) => " nulls last",
                (true, false) => " desc",
                (true, true) => " desc nulls first",
            };
            format!("{}{direction}", self.label(&key.column))
        });
        format!("{partition}{}", clause("by", keys.join(", ")))
    }

    fn conditions(&mut self, conditions: &[Scalar]) -> String {
        self.scalar(&Scalar::all(conditions.iter().cloned()))
    }

    fn scalars(&mut self, scalars: &[Scalar], separator: &str) -> String {
        scalars.iter().map(|scalar| self.scalar(scalar)).join(separator)
    }

    pub(crate) fn scalar(&mut self, scalar: &Scalar) -> String {
        render(scalar, Dialect::Spark, &mut |leaf| self.spell_out(leaf))
            .unwrap_or_else(|_| self.spell_out(scalar))
    }

    /// A column or the clock, or an expression that has no form in SQL.
    #[recursive]
    fn spell_out(&mut self, scalar: &Scalar) -> String {
        match scalar {
            Scalar::Column(column) => self.label(column),
            Scalar::Clock(Moment::After) => "current_timestamp".into(),
            Scalar::Clock(Moment::Before) => "previous_timestamp".into(),
            Scalar::Literal(value) => value.to_string(),
            Scalar::Call(call) => {
                let name = match call.op {
                    Op::Function(function) => function.name().to_string(),
                    op => format!("{op:?}"),
                };
                format!("{name}({})", call.args.iter().map(|arg| self.spell_out(arg)).join(", "))
            }
        }
    }

    pub(crate) fn columns(&mut self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.label(column)).join(", ")
    }

    fn label(&mut self, column: &Column) -> String {
        if !self.labels.contains_key(column) {
            let name = quote_identifier(column.name(), Dialect::Spark);
            let uses =
                self.taken.entry(name.to_lowercase()).and_modify(|uses| *uses += 1).or_insert(1);
            self.labels
                .insert(column.clone(), if *uses == 1 { name } else { format!("{name}#{uses}") });
        }
        self.labels[column].clone()
    }
}

fn clause(keyword: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("{keyword} {text} ") }
}
