//! The keys that one side of a join has, on their way down the other side.

use std::sync::Arc;

use atoll_ir::{Equality, JoinKind, Node, Op, Rel, Scalar, inline};
use atoll_lake::KeySet;
use atoll_scalar::compile;
use datafusion_common::Result;

use crate::columns::reads_only;
use crate::streams::{BatchStreams, RowBuffer, evaluate, external};

/// Passes only the rows whose `value` is among the keys.
///
/// The set may hold more than was put in it, so the join above still compares. But every operator
/// applies it to all of its rows, so that no group is ever left with just a part of its rows.
#[derive(Clone)]
pub struct RuntimeFilter {
    pub(crate) value: Scalar,
    pub(crate) keys: Arc<KeySet>,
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
        if value.data_type().is_nested() {
            return Ok(None);
        }
        let keys = KeySet::new(&rows.values(&own)?, &value.data_type(), equality.null_safe)
            .map_err(external)?;
        Ok(Some(Self { value, keys: Arc::new(keys) }))
    }
}

impl BatchStreams {
    pub(crate) fn keep(self, filters: &[RuntimeFilter]) -> Result<Self> {
        filters.iter().try_fold(self, |streams, filter| {
            let (value, keys) = (compile(&filter.value, &streams.columns)?, filter.keys.clone());
            Ok(streams.retain(move |batch| {
                Ok(Arc::new(keys.contains(&evaluate(&value, batch)?).map_err(external)?))
            }))
        })
    }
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

/// Those that concern this input.
pub(crate) fn of(input: &Rel, filters: &[RuntimeFilter]) -> Vec<RuntimeFilter> {
    filters.iter().filter(|filter| input.covers(&filter.value)).cloned().collect()
}
