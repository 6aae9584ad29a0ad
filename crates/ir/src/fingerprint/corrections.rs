//! The corrections that have changed what a query returns, so that the views which they touch are
//! rebuilt.
//!
//! To correct a value that a release could have stored, add an entry at the end of [`CORRECTIONS`].
//! Its place in the list, from 1, is its revision, so entries are never removed or moved. Make its
//! test as narrow as the fault: whatever passes a [`Fix::Values`] is rebuilt. If a hash in
//! `fixtures/fingerprints.txt` changes with it, note the cause there.
//!
//! ```text
//! Correction {
//!     subject: "`lpad` of BINARY",
//!     fix: Fix::Values,
//!     touches: Touches::Call(|call| is_one_of(call, &["lpad"]) && call.data_type == DataType::Binary),
//! }
//! ```

use arrow::datatypes::DataType;
use atoll_scalar::{Call, Op, Scalar, holds_map};

use crate::AggregateFunction::{self, CovarPop, CovarSamp, Max, Min, VarPop, VarSamp};
use crate::{Node, Rel, SortKey, WindowCall, WindowFunction};

pub(super) struct Correction {
    /// What was wrong, to end the sentence "this version of Atoll corrects …".
    pub(super) subject: &'static str,
    pub(super) fix: Fix,
    pub(super) touches: Touches,
}

#[derive(PartialEq)]
pub(super) enum Fix {
    /// The same plan now gives other values. What the correction touches gets a new revision, and
    /// so a new hash.
    Values,
    /// The query now has another plan, and so another hash already. The test finds the new plan,
    /// only to tell the user why; it rebuilds nothing if it finds more.
    Plan,
}

pub(super) enum Touches {
    /// A function, a cast or any other call in an expression.
    Call(fn(&Call) -> bool),
    /// An operator of the plan, with its aggregate and window calls.
    Operator(fn(&Rel) -> bool),
}

pub(super) const CORRECTIONS: &[Correction] = &[
    Correction {
        subject: "the digits of a decimal beside a constant integer such as `CAST(3 AS INT)` or `3L`",
        fix: Fix::Plan,
        touches: Touches::Call(|call| {
            let is_whole = |arg: &Scalar| matches!(arg.data_type(), DataType::Decimal128(_, 0));
            call.data_type.is_decimal()
                && call.args.iter().any(|arg| arg.as_literal().is_some() && is_whole(arg))
        }),
    },
    Correction {
        subject: "functions that read BINARY as text",
        fix: Fix::Plan,
        touches: Touches::Call(|call| {
            let on_bytes = "_join_bytes _raw_text concat contains elt endswith hex length lpad overlay rpad \
                startswith substring";
            call.args.iter().any(|arg| arg.data_type() == DataType::Binary)
                && is_one_of(call, &on_bytes.split(' ').collect::<Vec<_>>())
        }),
    },
    Correction {
        subject: "the type of `lag` and `lead` with a default",
        fix: Fix::Plan,
        touches: Touches::Operator(|operator| {
            let Node::Window(window) = operator.node() else { return false };
            // With a default, a second call shifts a constant, to tell a NULL value from a row that
            // is not there.
            let may_have_a_default =
                |call: &WindowCall| call.ignore_nulls || call.args[0].as_literal().is_some();
            let shifts = |call: &WindowCall| {
                matches!(call.function, WindowFunction::Lag | WindowFunction::Lead)
            };
            window.calls.iter().any(|(_, call)| shifts(call) && may_have_a_default(call))
        }),
    },
    Correction {
        subject: "parsed dates and times whose fields contradict each other",
        fix: Fix::Values,
        touches: Touches::Call(|call| {
            let may_have_both =
                |pattern: &Scalar| match pattern.as_literal().and_then(|text| text.try_as_str()) {
                    Some(text) => text.is_some_and(|text| {
                        let hours = ['H', 'k', 'K', 'h']
                            .into_iter()
                            .filter(|letter| text.contains(*letter));
                        hours.count() > 1 || (text.contains('D') && text.contains(['M', 'L', 'd']))
                    }),
                    None => true,
                };
            is_one_of(call, &["to_timestamp", "try_to_timestamp", "to_timestamp_ntz"])
                && may_have_both(&call.args[1])
        }),
    },
    Correction {
        subject: "`to_json` of a map whose keys are structs or arrays",
        fix: Fix::Values,
        touches: Touches::Call(|call| {
            is_one_of(call, &["to_json"]) && has_nested_keys(&call.args[0].data_type())
        }),
    },
    Correction {
        subject: "the struct fields of a UNION in Hive's SQL, which are matched by name",
        fix: Fix::Plan,
        touches: Touches::Operator(|operator| {
            matches!(operator.node(), Node::Union { .. })
                && operator.columns().iter().any(|column| column.data_type().is_nested())
        }),
    },
    Correction {
        subject: "grouping sets that spell one key in two ways",
        fix: Fix::Plan,
        touches: Touches::Operator(|operator| {
            let numbers_the_sets =
                operator.columns().iter().any(|column| column.name() == "grouping_set");
            matches!(operator.node(), Node::Values { .. }) && numbers_the_sets
        }),
    },
    Correction {
        subject: "GROUP BY and ORDER BY of a column named `all`",
        fix: Fix::Plan,
        touches: Touches::Operator(|operator| {
            operator.columns().iter().any(|column| column.name().eq_ignore_ascii_case("all"))
        }),
    },
    Correction {
        subject: "the place of a NULL within a struct or an array under NULLS LAST or DESC NULLS FIRST",
        fix: Fix::Values,
        touches: Touches::Operator(|operator| {
            order_of(operator)
                .iter()
                .any(|key| key.column.data_type().is_nested() && key.nulls_first == key.descending)
        }),
    },
    Correction {
        subject: "variance, covariance and correlation of large or undefined values",
        fix: Fix::Values,
        touches: Touches::Operator(|operator| {
            aggregates_of(operator)
                .iter()
                .any(|(_, call)| matches!(call, VarSamp | VarPop | CovarSamp | CovarPop))
        }),
    },
    Correction {
        subject: "maps as keys, which are equal in any order of their entries",
        fix: Fix::Plan,
        touches: Touches::Call(|call| is_one_of(call, &["_sorted_map"])),
    },
    Correction {
        subject: "`max_by` and `min_by` of a map on Spark",
        fix: Fix::Values,
        touches: Touches::Operator(|operator| {
            aggregates_of(operator)
                .iter()
                .any(|(result, call)| matches!(call, Min | Max) && holds_map(result))
        }),
    },
    Correction {
        subject: "CHAR and VARCHAR columns, whose lengths were ignored",
        fix: Fix::Plan,
        touches: Touches::Call(|call| match (call.op, &call.args[..]) {
            (Op::Case, [too_long, failure, _]) if failure.op() == Some(Op::Raise) => {
                matches!(too_long.args(), [Scalar::Call(measure), _] if is_one_of(measure, &["length"]))
            }
            _ => is_one_of(call, &["_padded"]),
        }),
    },
    Correction {
        subject: "the type of a date moved by NULL, or by whole days that are written in hours",
        fix: Fix::Plan,
        touches: Touches::Call(|call| match (call.op, call.args.as_slice()) {
            (Op::Add | Op::Subtract, [start, _]) if call.data_type.is_temporal() => {
                start.op() == Some(Op::Cast)
            }
            (_, [_, days]) => {
                is_one_of(call, &["date_sub"])
                    && days.as_literal().is_some_and(|days| days.is_null())
            }
            _ => false,
        }),
    },
    Correction {
        subject: "the fields of a declared struct, which are matched by name",
        fix: Fix::Plan,
        touches: Touches::Call(|call| {
            // A struct is rebuilt from its own fields, unless it is NULL.
            matches!(&call.args[..], [test, _, rebuilt] if call.op == Op::Case
                && test.op() == Some(Op::IsNull)
                && rebuilt.op() == Some(Op::Struct))
        }),
    },
    Correction {
        subject: "the history of a table with a map, which took close values for equal",
        fix: Fix::Plan,
        touches: Touches::Call(|call| {
            let reads_entries = |arg: &Scalar| matches!(arg, Scalar::Call(inner) if is_one_of(inner, &["map_entries"]));
            is_one_of(call, &["transform"]) && reads_entries(&call.args[0])
        }),
    },
    Correction {
        subject: "a correlated subquery that groups, with a DISTINCT aggregate beside another",
        fix: Fix::Plan,
        touches: Touches::Operator(|rel| {
            let groups = |side: &Rel| {
                side.nodes().iter().any(|rel| matches!(rel.node(), Node::Aggregate(_)))
            };
            matches!(rel.node(), Node::Join(join) if groups(&join.left) && groups(&join.right)
                && join.conditions.iter().any(|condition| condition.op() == Some(Op::NullSafeEq)))
        }),
    },
    Correction {
        subject: "`initcap` of a word that starts with İ or ẞ",
        fix: Fix::Values,
        touches: Touches::Call(|call| is_one_of(call, &["initcap"])),
    },
];

fn order_of(operator: &Rel) -> &[SortKey] {
    match operator.node() {
        Node::Window(window) => &window.order,
        Node::TopK(top) => &top.order,
        _ => &[],
    }
}

/// The aggregates that it computes over groups or frames, each after the type of its result.
fn aggregates_of(operator: &Rel) -> Vec<(&DataType, AggregateFunction)> {
    match operator.node() {
        Node::Aggregate(group) => {
            group.calls.iter().map(|(result, call)| (result.data_type(), call.function)).collect()
        }
        Node::Window(window) => (window.calls.iter())
            .filter_map(|(result, call)| match call.function {
                WindowFunction::Aggregate(function) => Some((result.data_type(), function)),
                _ => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether it calls one of these functions, each by the first name of its entry in the function
/// table.
fn is_one_of(call: &Call, names: &[&str]) -> bool {
    matches!(call.op, Op::Function(function) if names.contains(&function.name()))
}

fn has_nested_keys(data_type: &DataType) -> bool {
    match data_type {
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            parts[0].data_type().is_nested() || has_nested_keys(parts[1].data_type())
        }
        DataType::List(element) => has_nested_keys(element.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has_nested_keys(field.data_type())),
        _ => false,
    }
}
