//! The keys and bounds that one side of a join has, on their way down the other side.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{SortOptions, concat, sort_limit};
use atoll_ir::{Column, Equality, Join, JoinKind, Node, Op, Rel, Scalar, inline};
use atoll_lake::KeySet;
use atoll_scalar::{comparable, compile};
use datafusion_common::{Result, ScalarValue};

use crate::batches::evaluate;
use crate::columns::reads_only;
use crate::streams::{BatchStreams, RowBuffer, external};

/// Passes only the rows whose `value` is among the keys.
///
/// The set may hold more than was put in it, so the join above still compares. But every operator
/// applies it to all of its rows, so that no group is ever left with just a part of its rows.
#[derive(Clone)]
pub struct RuntimeFilter {
    pub(crate) value: Scalar,
    /// None if `value` is a condition, which a row must meet.
    pub(crate) keys: Option<Arc<KeySet>>,
}

impl RuntimeFilter {
    /// What `rows`, the left side of an equality, want of its right side.
    pub fn by(rows: &RowBuffer, equality: &Equality) -> Result<Option<Self>> {
        let (mut own, mut value) = (equality.left.clone(), equality.right.clone());
        // Statistics know the column, not its cast to a wider integer.
        if let (Some(Op::Cast), [narrow]) = (value.op(), value.args())
            && narrow.data_type().is_integer()
            && value.data_type().is_integer()
            && !value.can_fail()
        {
            own = Scalar::call(Op::TryCast, vec![own], narrow.data_type());
            value = narrow.clone();
        }
        if atoll_types::has_parts(&value.data_type()) {
            return Ok(None);
        }
        let keys = KeySet::new(&rows.values(&own)?, &value.data_type(), equality.null_safe)
            .map_err(external)?;
        Ok(Some(Self { value, keys: Some(Arc::new(keys)) }))
    }

    pub(crate) fn meeting(condition: Scalar) -> Self {
        Self { value: condition, keys: None }
    }

    /// All that `rows` tell of the rows with these `columns` that they can match in a join.
    pub(crate) fn for_join(
        rows: &RowBuffer,
        conditions: &[Scalar],
        columns: &[Column],
    ) -> Result<Vec<Self>> {
        let mut filters = Vec::new();
        for condition in conditions {
            let reads =
                |side: &[Column]| condition.columns().iter().any(|column| side.contains(column));
            if let Some(equality) = Equality::between(condition, &rows.columns, columns) {
                filters.extend(Self::by(rows, &equality)?);
            } else if reads(&rows.columns)
                && reads(columns)
                && !condition.can_fail()
                && condition.volatile().is_none()
            {
                let implied = implied(condition, rows, columns)?.map(|implied| implied.fold());
                filters.extend(
                    implied.filter(|implied| implied.as_literal().is_none()).map(Self::meeting),
                );
            }
        }
        Ok(filters)
    }
}

impl BatchStreams {
    pub(crate) fn keep(self, filters: &[RuntimeFilter]) -> Result<Self> {
        filters.iter().try_fold(self, |streams, filter| {
            let Some(keys) = filter.keys.clone() else {
                return streams.filter(std::slice::from_ref(&filter.value));
            };
            let value = compile(&filter.value, &streams.columns)?;
            Ok(streams.retain(move |batch| {
                Ok(Arc::new(keys.contains(&evaluate(&value, batch)?).map_err(external)?))
            }))
        })
    }
}

/// A condition on just these `columns` that holds wherever `condition` does for one of the `rows`:
/// `a < b` gives `a < max(b)`.
fn implied(condition: &Scalar, rows: &RowBuffer, columns: &[Column]) -> Result<Option<Scalar>> {
    if reads_only(condition, columns) {
        return Ok(Some(condition.clone()));
    }
    if reads_only(condition, &rows.columns) {
        let is_true = |values: &ArrayRef| {
            values.as_boolean_opt().is_none_or(|values| values.true_count() > 0)
        };
        return Ok(Some(Scalar::boolean(rows.values(condition)?.iter().any(is_true))));
    }
    let of_parts = || {
        condition.args().iter().map(|part| implied(part, rows, columns)).collect::<Result<Vec<_>>>()
    };
    Ok(match (condition.op(), condition.args()) {
        (Some(Op::And), _) => Some(Scalar::all(of_parts()?.into_iter().flatten())),
        (Some(Op::Or), _) => {
            of_parts()?.into_iter().collect::<Option<Vec<_>>>().map(Scalar::either)
        }
        (Some(op @ (Op::Lt | Op::LtEq | Op::Gt | Op::GtEq)), [a, b])
            if !atoll_types::has_parts(&a.data_type()) =>
        {
            let is_less = matches!(op, Op::Lt | Op::LtEq);
            let is_between = |own: &Scalar, held: &Scalar| {
                reads_only(own, columns) && reads_only(held, &rows.columns)
            };
            if is_between(a, b) {
                Some(a.clone().compare(op, extreme(rows, b, is_less)?))
            } else if is_between(b, a) {
                Some(extreme(rows, a, !is_less)?.compare(op, b.clone()))
            } else {
                None
            }
        }
        _ => None,
    })
}

/// The greatest or the least value in some rows, as a constant. NULL if they have no other.
pub(crate) fn extreme(rows: &RowBuffer, value: &Scalar, greatest: bool) -> Result<Scalar> {
    let options = SortOptions { descending: greatest, nulls_first: false };
    let arrays = rows.values(&comparable(value.clone()))?;
    if arrays.is_empty() {
        return Ok(Scalar::null(&value.data_type()));
    }
    let all = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    Ok(Scalar::Literal(ScalarValue::try_from_array(&sort_limit(&all, Some(options), Some(1))?, 0)?))
}

/// What an operator can pass to its inputs, in their terms, and what it must apply to its own
/// result.
pub(crate) fn split(
    rel: &Rel,
    filters: &[RuntimeFilter],
) -> (Vec<RuntimeFilter>, Vec<RuntimeFilter>) {
    let (mut below, mut here) = (Vec::new(), Vec::new());
    for filter in filters {
        match passes_down(rel, &filter.value) {
            Some(value) => below.push(RuntimeFilter { value, ..filter.clone() }),
            None => here.push(filter.clone()),
        }
    }
    (below, here)
}

/// A value of an operator's result in terms of its inputs, if a test of it can be made there
/// instead.
pub fn passes_down(rel: &Rel, value: &Scalar) -> Option<Scalar> {
    let value = match rel.node() {
        Node::Project { items, .. } => inline(value, items),
        _ => value.clone(),
    };
    let passes = match rel.node() {
        // Further down, an expression would meet rows that a filter or a join was to remove.
        _ if value.can_fail() || rel.is_volatile() => false,
        Node::Scan(_) | Node::Filter { .. } | Node::Project { .. } | Node::Union { .. } => true,
        Node::Values { .. } | Node::Recursive(_) => false,
        Node::Unnest(unnest) => unnest.input.covers(&value),
        Node::Join(join) if join.kind == JoinKind::Inner => {
            rel.inner_join_parts().0.iter().any(|part| part.covers(&value))
        }
        Node::Join(join) => join.kind != JoinKind::Full && join.left.covers(&value),
        Node::Aggregate(aggregate) => {
            !aggregate.keys.is_empty() && reads_only(&value, &aggregate.keys)
        }
        Node::Window(window) => reads_only(&value, &window.partition),
        Node::TopK(top) => reads_only(&value, &top.partition),
        Node::Net { weight, .. } => !value.columns().contains(weight),
    };
    passes.then_some(value)
}

/// What filters on the left side of a join say of the right rows that can match: the keys of a
/// value are those of its equal.
pub(crate) fn across(join: &Join, filters: &[RuntimeFilter]) -> Vec<RuntimeFilter> {
    let (left, right) = (join.left.columns(), join.right.columns());
    let equalities = join.conditions.iter().filter_map(|on| Equality::between(on, left, right));
    let carried = |Equality { left, right, .. }| {
        let is_alike = left.data_type() == right.data_type() && right.as_column().is_some();
        let with_keys = filters
            .iter()
            .filter(move |filter| filter.keys.is_some() && is_alike && filter.value == left);
        with_keys.map(move |filter| RuntimeFilter { value: right.clone(), ..filter.clone() })
    };
    equalities.flat_map(carried).collect()
}

/// Those that concern this input.
pub(crate) fn of(input: &Rel, filters: &[RuntimeFilter]) -> Vec<RuntimeFilter> {
    filters.iter().filter(|filter| input.covers(&filter.value)).cloned().collect()
}
