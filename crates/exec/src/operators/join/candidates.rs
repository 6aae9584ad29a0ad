//! Finds the held rows that a row may match: those with its keys, and within its bounds.
//!
//! Each value is cut down to a *word* that sorts as it does. The held rows of a key are sorted by
//! one value, so its bounds are found by bisection. A tree of maxima then passes over the rows that
//! miss a bound on a second value, as the end of a range does. Words can tie where values differ,
//! so the join still tests its conditions.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use atoll_ir::{Column, Op, Scalar};
use atoll_scalar::{comparable, compile};
use datafusion_common::Result;
use datafusion_common::hash_utils::RandomState;
use itertools::Itertools;

use super::conditions::{Conditions, Expr};
use crate::batches::evaluate;
use crate::columns::reads_only;
use crate::operators::order::flip_64;
use crate::split::hashes_of;

/// A condition that a value of the held row is at least, or at most, one of the other row.
pub(super) struct Bound {
    held: Scalar,
    other: Scalar,
    is_lower: bool,
    /// The one of the two that meets it by being NULL, as in `t < valid_to OR valid_to IS NULL`.
    open: Option<Scalar>,
}

impl Bound {
    pub(super) fn of(condition: &Scalar, held: &[Column], other: &[Column]) -> Option<Self> {
        let op = condition.op().filter(|_| condition.volatile().is_none())?;
        let [a, b] = condition.args() else { return None };
        if op == Op::Or {
            return [(a, b), (b, a)].into_iter().find_map(|(bound, test)| {
                let bound = Self::of(bound, held, other).filter(|bound| bound.open.is_none())?;
                let open = [&bound.held, &bound.other]
                    .into_iter()
                    .find(|value| *test == (*value).clone().is_null());
                Some(Self { open: Some(open?.clone()), ..bound })
            });
        }
        let (greater, less) = match op {
            Op::Gt | Op::GtEq => (a, b),
            Op::Lt | Op::LtEq => (b, a),
            _ => return None,
        };
        let fits = |(own, others, _): &(&Scalar, &Scalar, bool)| {
            reads_only(own, held) && reads_only(others, other) && !others.columns().is_empty()
        };
        let (own, others, is_lower) = [(greater, less, true), (less, greater, false)]
            .into_iter()
            .find(|sides| fits(sides) && !sides.0.columns().is_empty())?;
        (a.data_type() == b.data_type()).then(|| Self {
            held: own.clone(),
            other: others.clone(),
            is_lower,
            open: None,
        })
    }

    fn is_open(&self, value: &Scalar) -> bool {
        self.open.as_ref() == Some(value)
    }

    /// The word of a held row that is sure to meet it, or else to miss it.
    fn extreme(&self, meets: bool) -> i128 {
        if self.is_lower == meets { i128::MAX } else { i128::MIN }
    }
}

/// The other rows' side of a bound.
struct Limit {
    value: Expr,
    is_lower: bool,
    of_null: i128,
}

impl Limit {
    fn of(bound: &Bound, columns: &[Column]) -> Result<Self> {
        Ok(Self {
            value: compile(&comparable(bound.other.clone()), columns)?,
            is_lower: bound.is_lower,
            of_null: bound.extreme(!bound.is_open(&bound.other)),
        })
    }
}

pub(super) struct Candidates {
    /// Of the other rows.
    keys: Vec<Expr>,
    /// The held rows, by key and then by the first value.
    rows: Vec<u32>,
    by_key: HashMap<u64, Range<usize>, RandomState>,
    /// The first value of each, and its limits. The order is turned round if the first of those is
    /// an upper one, so that the nearest rows come first.
    sorted: Vec<i128>,
    limits: Vec<Limit>,
    second: Option<Second>,
}

/// The second value of each held row, as a lower bound sees it.
struct Second {
    limit: Limit,
    tree: Maxima,
    /// The greatest from each row to the last of its key.
    greatest_left: Vec<i128>,
}

/// The candidates of one row that have yet to be taken.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) places: Range<usize>,
    /// What their second value must reach.
    least: i128,
}

impl Candidates {
    /// `held` has the columns `own`, which are the left side of `on`.
    pub(super) fn new(
        held: &RecordBatch,
        own: &[Column],
        other: &[Column],
        on: &Conditions,
    ) -> Result<Self> {
        let mut bounds = Vec::new();
        for bound in on.rest.iter().filter_map(|condition| Bound::of(condition, own, other)) {
            let value = compile(&comparable(bound.held.clone()), own)?;
            let of_null = bound.extreme(bound.is_open(&bound.held));
            bounds.extend(words(&value, held, of_null).map(|words| (bound, words)));
        }
        let are_opposite = |a: &Bound, b: &Bound| {
            let is_closed = !a.is_open(&a.held) && !b.is_open(&b.held);
            a.held == b.held && a.is_lower != b.is_lower && is_closed
        };
        let pair = (0..bounds.len())
            .tuple_combinations()
            .find(|&(a, b)| are_opposite(&bounds[a].0, &bounds[b].0));
        let first = match pair {
            Some((a, b)) => vec![bounds.remove(b), bounds.remove(a)],
            None => bounds.drain(..bounds.len().min(1)).collect(),
        };
        let first_value = |row: u32| {
            first.first().map_or(0, |(bound, words)| as_least(words[row as usize], bound.is_lower))
        };

        let (own_keys, keys) = on.compile_keys(own, other)?;
        let values: Vec<_> = own_keys.iter().map(|key| evaluate(key, held)).try_collect()?;
        let hashes = hashes_of(&values, held.num_rows())?;
        let plain = values.iter().zip(&on.keys).filter(|(_, key)| !key.null_safe);
        let plain = plain.map(|(values, _)| values).collect_vec();
        let rows = (0..held.num_rows() as u32)
            .filter(|&row| plain.iter().all(|values| values.is_valid(row as usize)))
            .sorted_unstable_by_key(|&row| (hashes[row as usize], first_value(row), row))
            .collect_vec();
        let mut by_key = HashMap::<_, Range<usize>, RandomState>::default();
        for (place, &row) in rows.iter().enumerate() {
            by_key.entry(hashes[row as usize]).or_insert(place..place).end += 1;
        }

        let second = bounds.first().map(|(bound, words)| {
            let words = rows.iter().map(|&row| as_least(words[row as usize], bound.is_lower));
            let mut greatest_left = words.clone().collect_vec();
            for place in by_key.values().flat_map(|places| places.clone().skip(1).rev()) {
                greatest_left[place - 1] = greatest_left[place - 1].max(greatest_left[place]);
            }
            let (limit, tree) = (Limit::of(bound, other)?, Maxima::of(words));
            Result::<_>::Ok(Second { limit, tree, greatest_left })
        });
        Ok(Self {
            keys,
            by_key,
            sorted: rows.iter().map(|&row| first_value(row)).collect(),
            limits: first.iter().map(|(bound, _)| Limit::of(bound, other)).try_collect()?,
            second: second.transpose()?,
            rows,
        })
    }

    /// A span for each of these other rows.
    pub(super) fn of(&self, batch: &RecordBatch) -> Result<Vec<Span>> {
        let keys: Vec<_> = self.keys.iter().map(|key| evaluate(key, batch)).try_collect()?;
        let span = |hash| Span {
            places: self.by_key.get(&hash).cloned().unwrap_or_default(),
            least: i128::MIN,
        };
        let mut spans = hashes_of(&keys, batch.num_rows())?.into_iter().map(span).collect_vec();
        let limits = |limit: &Limit| words(&limit.value, batch, limit.of_null).unwrap_or_default();
        for (at, limit) in self.limits.iter().enumerate() {
            for (Span { places, .. }, word) in spans.iter_mut().zip(limits(limit)) {
                let (sorted, word) =
                    (&self.sorted[places.clone()], as_least(word, self.limits[0].is_lower));
                match at {
                    0 => places.start += sorted.partition_point(|&own| own < word),
                    _ => places.end = places.start + sorted.partition_point(|&own| own <= word),
                }
            }
        }
        if let Some(Second { limit, .. }) = &self.second {
            for (span, word) in spans.iter_mut().zip(limits(limit)) {
                span.least = as_least(word, limit.is_lower);
            }
        }
        Ok(spans)
    }

    /// Moves up to `most` held rows from the span to `taken`.
    pub(super) fn take(
        &self,
        Span { places, least }: &mut Span,
        most: usize,
        taken: &mut Vec<u32>,
    ) {
        let Some(Second { tree, greatest_left, .. }) = &self.second else {
            return taken.extend(places.take(most).map(|place| self.rows[place]));
        };
        for _ in 0..most {
            places.start = match greatest_left[places.clone()].first() {
                Some(greatest) if greatest >= least => {
                    tree.first_reaching(*least, places.start).min(places.end)
                }
                _ => places.end,
            };
            let Some(place) = places.next() else { break };
            taken.push(self.rows[place]);
        }
    }
}

/// Turns the order round for an upper bound, which makes it a lower one.
fn as_least(word: i128, is_lower: bool) -> i128 {
    if is_lower { word } else { !word }
}

/// None for a type that has no words, or if a value fails, as it may where an earlier condition
/// guards it. The bound then rules nothing out.
fn words(value: &Expr, batch: &RecordBatch, of_null: i128) -> Option<Vec<i128>> {
    let values: ArrayRef = evaluate(value, batch).ok()?;
    let of_bytes = |bytes: &[u8]| {
        let (mut head, length) = ([0; 16], bytes.len().min(16));
        head[..length].copy_from_slice(&bytes[..length]);
        i128::from_be_bytes(head) ^ i128::MIN
    };
    let mut words = match values.data_type() {
        DataType::Decimal128(..) => values.as_primitive::<Decimal128Type>().values().to_vec(),
        DataType::Utf8View => values.as_string_view().bytes_iter().map(of_bytes).collect(),
        DataType::Binary => {
            values.as_binary::<i32>().iter().map(|bytes| of_bytes(bytes.unwrap_or(&[]))).collect()
        }
        float if float.is_floating() => {
            let floats = cast(&values, &DataType::Float64).ok()?;
            let floats = floats.as_primitive::<Float64Type>().values().iter();
            floats.map(|float| flip_64(float.to_bits().cast_signed()).into()).collect()
        }
        other if other.is_integer() || other.is_temporal() => {
            let integers = cast(&values, &DataType::Int64).ok()?;
            integers.as_primitive::<Int64Type>().values().iter().map(|&own| own.into()).collect()
        }
        _ => return None,
    };
    if let Some(nulls) = values.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| words[row] = of_null);
    }
    Some(words)
}

/// A binary tree over some words, in which each node holds the greatest below it. The root is node
/// 1, and the leaves are the second half.
struct Maxima(Vec<i128>);

impl Maxima {
    fn of(words: impl ExactSizeIterator<Item = i128>) -> Self {
        let leaves = words.len().next_power_of_two();
        let mut nodes = vec![i128::MIN; 2 * leaves];
        nodes[leaves..].iter_mut().zip(words).for_each(|(leaf, word)| *leaf = word);
        for node in (1..leaves).rev() {
            nodes[node] = nodes[2 * node].max(nodes[2 * node + 1]);
        }
        Self(nodes)
    }

    /// The first place from `from` on whose word is at least `least`, or one past them all.
    fn first_reaching(&self, least: i128, from: usize) -> usize {
        let (nodes, leaves) = (&self.0, self.0.len() / 2);
        if from >= leaves {
            return leaves;
        }
        let mut node = leaves + from;
        while nodes[node] < least {
            // The largest subtree that starts just to the right.
            node = (node + 1) >> (node + 1).trailing_zeros();
            if node == 1 {
                return leaves;
            }
        }
        while node < leaves {
            node = 2 * node + usize::from(nodes[2 * node] < least);
        }
        node - leaves
    }
}
