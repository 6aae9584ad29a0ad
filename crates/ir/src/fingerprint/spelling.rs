//! One operator as the text that is hashed. Every character counts, trailing spaces too.

use std::collections::HashMap;

use atoll_scalar::stable::{constant, type_tag};
use atoll_scalar::{Column, Scalar};
use itertools::Itertools;
use recursive::recursive;

use super::{Revision, tags};
use crate::{
    Aggregate, Frame, FrameBound, Join, JoinKind, Node, Rel, Scan, SortKey, Source, TopK, Window,
};

pub(super) struct Spelling<'a> {
    /// Gives the fingerprint of an earlier stage.
    stage: &'a dyn Fn(usize) -> String,
    /// Columns are numbered from 1 as they are first met.
    numbers: HashMap<Column, usize>,
}

impl<'a> Spelling<'a> {
    pub(super) fn new(stage: &'a dyn Fn(usize) -> String) -> Self {
        Self { stage, numbers: HashMap::new() }
    }

    pub(super) fn operator(&mut self, rel: &Rel) -> String {
        let text = match rel.node() {
            Node::Scan(scan) => self.scan(scan),
            Node::Values { columns, rows } if rows.is_empty() => {
                format!("Empty ({})", self.columns(columns))
            }
            Node::Values { columns, rows } => {
                let rows = rows.iter().map(|row| format!("({})", self.scalars(row))).join(", ");
                format!("Values ({}) {rows}", self.columns(columns))
            }
            Node::Filter { conditions, .. } => format!("Filter {}", self.conjunction(conditions)),
            Node::Project { items, .. } => {
                format!("Project {}", items.iter().map(|(_, value)| self.scalar(value)).join(", "))
            }
            Node::Unnest(unnest) => {
                let tag = if unnest.outer { "Outer unnest" } else { "Unnest" };
                let made = self.columns(&rel.columns()[unnest.input.columns().len()..]);
                format!("{tag} {made} := {}", self.scalar(&unnest.array))
            }
            Node::Join(join) => self.join(join),
            Node::Union { .. } => "Union all".into(),
            Node::Aggregate(aggregate) => self.aggregate(aggregate),
            Node::Window(window) => self.window(window),
            Node::TopK(top) => self.top_k(top),
            Node::Net { weight, .. } => format!("Net {}", self.column(weight)),
            Node::Recursive(_) => "Recursive".into(),
        };
        text + &Revision::of_operator(rel).suffix()
    }

    fn scan(&mut self, scan: &Scan) -> String {
        let source = match &scan.source {
            Source::Table(name) => name.key(),
            Source::Stage(index) => (self.stage)(*index),
            Source::LastRound => "the last round".into(),
        };
        // Each name as a string literal of Rust's.
        let names =
            scan.columns.iter().map(|(_, name)| format!("{:?}", name.to_lowercase())).join(",");
        format!("{} {source} ({names})", tags::of_scan(&scan.view))
    }

    fn join(&mut self, join: &Join) -> String {
        let kind = match &join.kind {
            JoinKind::Inner => "Inner".into(),
            JoinKind::Left => "Left".into(),
            JoinKind::Full => "Full".into(),
            JoinKind::Semi => "Semi".into(),
            JoinKind::Anti => "Anti".into(),
            JoinKind::Mark(mark) => format!("Mark {} by", self.column(mark)),
        };
        let on = if join.conditions.is_empty() {
            String::new()
        } else {
            self.conjunction(&join.conditions)
        };
        format!("{kind} join {}", clause("on", on))
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> String {
        let keys = self.columns(&aggregate.keys);
        if aggregate.calls.is_empty() {
            return format!("Distinct {keys}");
        }
        let calls = aggregate.calls.iter();
        let mut calls = calls
            .map(|(column, call)| self.call(column, tags::of_aggregate(call.function), &call.args));
        format!("Aggregate {} {}", calls.join(", "), clause("by", keys))
    }

    fn window(&mut self, window: &Window) -> String {
        let over = self.over(&window.partition, &window.order);
        let mut calls = window.calls.iter().map(|(column, call)| {
            let text = self.call(column, tags::of_window(call.function), &call.args);
            let nulls = if call.ignore_nulls { " ignoring nulls" } else { "" };
            let frame = call.frame.as_ref().map(|frame| self.frame(frame)).unwrap_or_default();
            format!("{text}{nulls}{frame}")
        });
        format!("Window {} {over}", calls.join(", "))
    }

    fn top_k(&mut self, top: &TopK) -> String {
        let limit = top.limit.map_or("all".into(), |limit| limit.to_string());
        let offset = if top.offset > 0 { format!(" after {}", top.offset) } else { String::new() };
        format!("Top {limit}{offset} {}", self.over(&top.partition, &top.order))
    }

    fn call(&mut self, result: &Column, tag: &str, args: &[Scalar]) -> String {
        format!("{} := {tag}({})", self.column(result), self.scalars(args))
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

    fn over(&mut self, partition: &[Column], order: &[SortKey]) -> String {
        let partition = clause("per", self.columns(partition));
        let mut keys = order.iter().map(|key| {
            let direction = match (key.descending, key.nulls_first) {
                (false, true) => "",
                (false, false) => " nulls last",
                (true, false) => " desc",
                (true, true) => " desc nulls first",
            };
            self.column(&key.column) + direction
        });
        partition + &clause("by", keys.join(", "))
    }

    fn conjunction(&mut self, conditions: &[Scalar]) -> String {
        self.scalar(&Scalar::all(conditions.iter().cloned()))
    }

    fn scalars(&mut self, scalars: &[Scalar]) -> String {
        scalars.iter().map(|scalar| self.scalar(scalar)).join(", ")
    }

    #[recursive]
    fn scalar(&mut self, scalar: &Scalar) -> String {
        match scalar {
            Scalar::Column(column) => self.column(column),
            Scalar::Clock(moment) => tags::of_clock(*moment).into(),
            Scalar::Literal(value) => constant(value),
            Scalar::Call(call) => {
                let (tag, revision) = (tags::of_scalar(call.op), Revision::of_call(call).suffix());
                let args = call.args.iter().map(|arg| self.scalar(arg)).join(",");
                format!("{tag}{revision}({args}):{}", type_tag(&call.data_type))
            }
        }
    }

    pub(super) fn columns(&mut self, columns: &[Column]) -> String {
        columns.iter().map(|column| self.column(column)).join(", ")
    }

    fn column(&mut self, column: &Column) -> String {
        let next = self.numbers.len() + 1;
        match *self.numbers.entry(column.clone()).or_insert(next) {
            1 => "c".into(),
            number => format!("c#{number}"),
        }
    }
}

fn clause(keyword: &str, text: String) -> String {
    if text.is_empty() { text } else { format!("{keyword} {text} ") }
}
