//! What must be true of every plan, checked after each pass that makes one.
//!
//! A plan that breaks one of these rules still runs more often than not, and gives a wrong row only
//! on rare data. So the tests set `ATOLL_VALIDATE_PLANS`, and a faulty pass fails by name on the
//! first plan that it spoils. `ATOLL_LOG=trace` shows the plan after each pass.

use std::collections::HashSet;
use std::sync::LazyLock;

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Scalar};

use crate::{JoinKind, Node, Rel, SortKey};

static IS_ASKED_FOR: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("ATOLL_VALIDATE_PLANS").is_some());

/// A rule that an operator breaks.
#[derive(Debug, PartialEq, thiserror::Error)]
enum Flaw {
    #[error("it yields `{0}` twice")]
    RepeatedColumn(String),
    #[error("it reads `{0}`, which no input yields")]
    UnknownColumn(String),
    #[error("both of its sides yield `{0}`")]
    SharedColumn(String),
    #[error("its inputs do not have the same columns")]
    UnequalInputs,
    #[error("a row has {found} values for {expected} columns")]
    RowWidth { expected: usize, found: usize },
    #[error("{what} is {found}, and must be {expected}")]
    WrongType { what: String, expected: DataType, found: DataType },
    #[error("a call has an argument that is neither a column nor a constant")]
    ComputedArgument,
}

type Checked = Result<(), Flaw>;

impl Rel {
    /// Marks the end of a pass: traces the plan, and validates it if that is asked for.
    ///
    /// # Panics
    /// If the plan is validated and found faulty, which is a mistake in the pass.
    pub fn after_pass(self, pass: &str) -> Self {
        tracing::trace!("the plan after {pass}:\n{self}");
        if cfg!(test) || *IS_ASKED_FOR {
            for operator in self.nodes() {
                if let Err(flaw) = check(&operator) {
                    panic!("{pass} made an invalid operator: {flaw}\n{operator}");
                }
            }
        }
        self
    }
}

fn check(operator: &Rel) -> Checked {
    if let Some(column) = repeated(operator.columns()) {
        return Err(Flaw::RepeatedColumn(column.name().into()));
    }
    let available: HashSet<_> = operator.inputs().into_iter().flat_map(Rel::columns).collect();
    if let Some(column) = columns_read(operator).iter().find(|column| !available.contains(column)) {
        return Err(Flaw::UnknownColumn(column.name().into()));
    }
    match operator.node() {
        Node::Scan(_) | Node::TopK(_) => Ok(()),
        Node::Values { columns, rows } => rows.iter().try_for_each(|row| check_row(columns, row)),
        Node::Filter { conditions, .. } => check_conditions(conditions),
        Node::Project { items, .. } => {
            items.iter().try_for_each(|(column, value)| check_holds(column, &value.data_type()))
        }
        Node::Unnest(unnest) => {
            let array = atoll_scalar::list_type(unnest.element.data_type().clone());
            check_type("the array", &array, &unnest.array.data_type())?;
            unnest.position.iter().try_for_each(|position| check_holds(position, &DataType::Int32))
        }
        Node::Join(join) => {
            if let Some(column) = repeated(&[join.left.columns(), join.right.columns()].concat()) {
                return Err(Flaw::SharedColumn(column.name().into()));
            }
            if let JoinKind::Mark(mark) = &join.kind {
                check_holds(mark, &DataType::Boolean)?;
            }
            check_conditions(&join.conditions)
        }
        Node::Union { .. } | Node::Recursive(_) => {
            let agree = operator.inputs().iter().all(|input| input.columns() == operator.columns());
            if agree { Ok(()) } else { Err(Flaw::UnequalInputs) }
        }
        Node::Aggregate(_) | Node::Window(_) => {
            let is_plain =
                |argument: &Scalar| argument.as_column().is_some() || argument.columns().is_empty();
            if operator.scalars().into_iter().all(is_plain) {
                Ok(())
            } else {
                Err(Flaw::ComputedArgument)
            }
        }
        Node::Net { weight, .. } => check_holds(weight, &DataType::Int64),
    }
}

/// The columns that an operator takes from its inputs: in expressions, and as keys.
fn columns_read(operator: &Rel) -> Vec<Column> {
    let with_order = |partition: &[Column], order: &[SortKey]| {
        partition.iter().chain(order.iter().map(|key| &key.column)).cloned().collect()
    };
    let mut columns = match operator.node() {
        Node::Aggregate(aggregate) => aggregate.keys.clone(),
        Node::Window(window) => with_order(&window.partition, &window.order),
        Node::TopK(top) => with_order(&top.partition, &top.order),
        Node::Net { weight, .. } => vec![weight.clone()],
        _ => Vec::new(),
    };
    columns.extend(operator.scalars().into_iter().flat_map(Scalar::columns));
    columns
}

fn repeated(columns: &[Column]) -> Option<&Column> {
    let mut seen = HashSet::new();
    columns.iter().find(|column| !seen.insert(*column))
}

fn check_row(columns: &[Column], row: &[Scalar]) -> Checked {
    if row.len() != columns.len() {
        return Err(Flaw::RowWidth { expected: columns.len(), found: row.len() });
    }
    columns.iter().zip(row).try_for_each(|(column, value)| check_holds(column, &value.data_type()))
}

fn check_conditions(conditions: &[Scalar]) -> Checked {
    conditions
        .iter()
        .try_for_each(|test| check_type("a condition", &DataType::Boolean, &test.data_type()))
}

fn check_holds(column: &Column, value: &DataType) -> Checked {
    check_type(&format!("the value of `{}`", column.name()), column.data_type(), value)
}

fn check_type(what: &str, expected: &DataType, found: &DataType) -> Checked {
    if expected == found {
        return Ok(());
    }
    Err(Flaw::WrongType { what: what.into(), expected: expected.clone(), found: found.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Aggregate, AggregateFunction, Join};

    fn table(name: &str) -> (Rel, Column) {
        let column = Column::new(name, DataType::Int64);
        let rows = vec![vec![Scalar::bigint(1)]];
        (Node::Values { columns: vec![column.clone()], rows }.into(), column)
    }

    fn flaw_of(node: Node) -> String {
        check(&node.into()).unwrap_err().to_string()
    }

    #[test]
    fn each_broken_rule_is_named() {
        let ((t, a), (u, b)) = (table("a"), table("b"));
        let project = |items| Node::Project { input: t.clone(), items };
        let own = (a.clone(), a.scalar());
        let self_join =
            Join { kind: JoinKind::Semi, left: t.clone(), right: t.clone(), conditions: vec![] };
        let calls = vec![(b.clone(), AggregateFunction::Count.of([a.scalar().is_null()]))];
        let cases = [
            (project(vec![own.clone(), own]), "it yields `a` twice"),
            (project(vec![(b.clone(), b.scalar())]), "it reads `b`, which no input yields"),
            (
                project(vec![(b.clone(), Scalar::boolean(true))]),
                "the value of `b` is Boolean, and must be Int64",
            ),
            (
                Node::Filter { input: t.clone(), conditions: vec![a.scalar()] },
                "a condition is Int64, and must be Boolean",
            ),
            (Node::Join(self_join), "both of its sides yield `a`"),
            (Node::Union { inputs: vec![t.clone(), u] }, "its inputs do not have the same columns"),
            (
                Node::Values { columns: vec![b], rows: vec![vec![]] },
                "a row has 0 values for 1 columns",
            ),
            (
                Node::Aggregate(Aggregate { input: t.clone(), keys: vec![], calls }),
                "a call has an argument that is neither a column nor a constant",
            ),
        ];
        for (node, expected) in cases {
            assert_eq!(flaw_of(node), expected);
        }
    }

    #[test]
    #[should_panic = "pruning made an invalid operator: it reads `b`"]
    fn a_flaw_deep_in_a_plan_names_the_pass() {
        let ((t, a), (_, b)) = (table("a"), table("b"));
        let faulty = Rel::from(Node::Filter { input: t, conditions: vec![b.scalar().is_null()] });
        faulty.aggregate(&[a], Vec::new()).after_pass("pruning");
    }
}
