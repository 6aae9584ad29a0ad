//! The algebra: a plan is a graph of a few operators over bags of rows.
//!
//! A [`Column`] keeps its identity as it passes through operators, so plans hold no names to
//! resolve. The two sides of a join never share a column; the inputs of a union have the very same
//! ones.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use atoll_scalar::{Column, Moment, Scalar};

use crate::{AggregateCall, SortKey, TableName, WindowCall};

/// A shared, immutable plan.
#[derive(Clone, Debug)]
pub struct Rel(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    node: Node,
    columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Scan(Scan),
    /// Rows of expressions that read no column. With no rows, the empty relation.
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Scalar>>,
    },
    /// Keeps the rows on which every condition is true. A condition sees only rows that passed
    /// those before it.
    Filter {
        input: Rel,
        conditions: Vec<Scalar>,
    },
    /// Yields just these columns. A column that is passed through is paired with itself.
    Project {
        input: Rel,
        items: Vec<(Column, Scalar)>,
    },
    Unnest(Unnest),
    Join(Join),
    /// UNION ALL of one or more inputs with the same columns.
    Union {
        inputs: Vec<Rel>,
    },
    Aggregate(Aggregate),
    Window(Window),
    TopK(TopK),
    /// Consolidates a change: adds up the weights of rows that are otherwise equal and drops those
    /// that come to zero, so that no row is left with both signs. Equal rows of one sign may stay
    /// apart.
    Net {
        input: Rel,
        weight: Column,
    },
    Recursive(Recursive),
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub source: Source,
    pub view: View,
    /// Each column, and its name in the table.
    pub columns: Vec<(Column, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Table(TableName),
    /// The stored result of an earlier stage of the same model, by position.
    Stage(usize),
    /// The rows that the last round of the enclosing [`Recursive`] made; its columns match by
    /// position.
    LastRound,
}

/// Which rows of a table a scan yields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// A query reads its tables at `After`.
    At(Moment),
    /// What changed, consolidated as by [`Node::Net`], with each row's weight as a last BIGINT
    /// column.
    Change(Column),
    /// What was added by a change that only adds, without a weight.
    Appended,
}

/// Repeats each row once for each element of an array, which it appends, after its INT position
/// from 0 if asked.
#[derive(Clone, Debug)]
pub struct Unnest {
    pub input: Rel,
    pub array: Scalar,
    pub position: Option<Column>,
    pub element: Column,
    /// Keeps a row whose array is NULL or empty, with NULLs.
    pub outer: bool,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Rel,
    pub right: Rel,
    /// Two rows match if all are true. With none, every pair matches.
    pub conditions: Vec<Scalar>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Every left row, with one more column that is TRUE if it has a match and FALSE if not.
    Mark(Column),
}

/// One row a group: the keys, then the calls. With no keys, exactly one row. With no calls,
/// DISTINCT.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub input: Rel,
    pub keys: Vec<Column>,
    pub calls: Vec<(Column, AggregateCall)>,
}

/// Appends one column a call. Rows that tie are taken in the order of their other columns.
#[derive(Clone, Debug)]
pub struct Window {
    pub input: Rel,
    pub partition: Vec<Column>,
    pub order: Vec<SortKey>,
    pub calls: Vec<(Column, WindowCall)>,
}

/// Of each partition in order, skips `offset` rows and keeps up to `limit`.
#[derive(Clone, Debug)]
pub struct TopK {
    pub input: Rel,
    pub partition: Vec<Column>,
    pub order: Vec<SortKey>,
    pub offset: u64,
    pub limit: Option<u64>,
}

/// `seed`, then `step` over the last round's rows until it yields none. Both have the same columns.
#[derive(Clone, Debug)]
pub struct Recursive {
    pub name: String,
    pub seed: Rel,
    pub step: Rel,
}

impl From<Node> for Rel {
    fn from(node: Node) -> Self {
        Self(Arc::new(Shared { columns: node.output(), node }))
    }
}

impl Deref for Rel {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0.node
    }
}

/// Plans are equal if they are the same shared node, so that a map from plans visits each once.
impl PartialEq for Rel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Rel {}

impl std::hash::Hash for Rel {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Rel {
    pub fn node(&self) -> &Node {
        self
    }

    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// Whether it yields every column that `scalar` reads.
    pub fn covers(&self, scalar: &Scalar) -> bool {
        !scalar.any(&mut |part| {
            part.as_column().is_some_and(|column| !self.columns().contains(column))
        })
    }

    /// Every node of the plan once, each after its inputs.
    pub fn nodes(&self) -> Vec<Rel> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut stack = vec![(self, false)];
        while let Some((rel, expanded)) = stack.pop() {
            if expanded {
                order.push(rel.clone());
            } else if seen.insert(rel) {
                stack.push((rel, true));
                stack.extend(rel.inputs().into_iter().rev().map(|input| (input, false)));
            }
        }
        order
    }

    /// The tables and stages that it reads, each once, in order of appearance.
    pub fn sources(&self) -> Vec<Source> {
        let mut sources = Vec::new();
        for rel in self.nodes() {
            if let Node::Scan(scan) = rel.node()
                && scan.source != Source::LastRound
                && !sources.contains(&scan.source)
            {
                sources.push(scan.source.clone());
            }
        }
        sources
    }
}

impl Node {
    pub fn inputs(&self) -> Vec<&Rel> {
        match self {
            Self::Scan(_) | Self::Values { .. } => Vec::new(),
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Net { input, .. }
            | Self::Unnest(Unnest { input, .. })
            | Self::Aggregate(Aggregate { input, .. })
            | Self::Window(Window { input, .. })
            | Self::TopK(TopK { input, .. }) => vec![input],
            Self::Join(join) => vec![&join.left, &join.right],
            Self::Union { inputs } => inputs.iter().collect(),
            Self::Recursive(recursive) => vec![&recursive.seed, &recursive.step],
        }
    }

    /// The expressions that this node evaluates itself.
    pub fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            Self::Filter { conditions, .. } | Self::Join(Join { conditions, .. }) => {
                conditions.iter().collect()
            }
            Self::Project { items, .. } => items.iter().map(|(_, scalar)| scalar).collect(),
            Self::Unnest(unnest) => vec![&unnest.array],
            Self::Aggregate(aggregate) => {
                aggregate.calls.iter().flat_map(|(_, call)| &call.args).collect()
            }
            Self::Window(window) => window.calls.iter().flat_map(|(_, call)| &call.args).collect(),
            _ => Vec::new(),
        }
    }

    fn output(&self) -> Vec<Column> {
        fn named<T>(pairs: &[(Column, T)]) -> impl Iterator<Item = &Column> {
            pairs.iter().map(|(column, _)| column)
        }
        match self {
            Self::Scan(Scan { columns, view: View::Change(weight), .. }) => {
                named(columns).chain([weight]).cloned().collect()
            }
            Self::Scan(scan) => named(&scan.columns).cloned().collect(),
            Self::Values { columns, .. } => columns.clone(),
            Self::Project { items, .. } => named(items).cloned().collect(),
            Self::Unnest(unnest) => unnest
                .input
                .columns()
                .iter()
                .chain(&unnest.position)
                .chain([&unnest.element])
                .cloned()
                .collect(),
            Self::Join(Join { kind, left, right, .. }) => match kind {
                JoinKind::Semi | JoinKind::Anti => left.columns().to_vec(),
                JoinKind::Mark(mark) => left.columns().iter().chain([mark]).cloned().collect(),
                _ => [left.columns(), right.columns()].concat(),
            },
            Self::Aggregate(aggregate) => {
                aggregate.keys.iter().chain(named(&aggregate.calls)).cloned().collect()
            }
            Self::Window(window) => {
                window.input.columns().iter().chain(named(&window.calls)).cloned().collect()
            }
            Self::Filter { .. }
            | Self::Union { .. }
            | Self::TopK(_)
            | Self::Net { .. }
            | Self::Recursive(_) => self.inputs()[0].columns().to_vec(),
        }
    }
}
