//! The ranges that a value lies in: for free from the statistics of files, or more finely by a job.

use std::cmp::Ordering;

use arrow::compute::cast;
use arrow::datatypes::DataType;
use atoll_ir::AggregateFunction::{Max, Min};
use atoll_ir::{
    Column, Equality, Join, JoinKind, Node, Op, Rel, Scalar, SortKey, WindowFunction, inline,
};
use atoll_scalar::apply;
use datafusion_common::ScalarValue;
use itertools::Itertools;
use recursive::recursive;

use super::Spark;
use crate::Result;

/// Spark tests each row against each range.
const MOST_SPANS: usize = 32;
/// A gap of less than this share of the whole prunes too little to be worth its test.
const NARROWEST_GAP: f64 = 0.002;
const BUCKETS: i32 = 1024;

#[derive(Clone)]
pub(super) struct Ranges {
    /// The least and the greatest value of each, in order and apart.
    spans: Vec<[ScalarValue; 2]>,
    has_nulls: bool,
}

fn number(value: &ScalarValue) -> Option<f64> {
    let value = if value.data_type().is_temporal() {
        value.cast_to(&DataType::Int64).ok()?
    } else {
        value.clone()
    };
    value
        .data_type()
        .is_numeric()
        .then(|| f64::try_from(value.cast_to(&DataType::Float64).ok()?).ok())?
}

/// The integer that `value` only widens. Statistics know the column, not its cast.
fn widened(value: &Scalar) -> Option<&Scalar> {
    let is_widening =
        value.op() == Some(Op::Cast) && value.data_type().is_integer() && !value.can_fail();
    value.args().first().filter(|narrow| is_widening && narrow.data_type().is_integer())
}

impl Ranges {
    fn new(mut all: Vec<[ScalarValue; 2]>, has_nulls: bool) -> Self {
        all.sort_by(|a, b| a[0].partial_cmp(&b[0]).unwrap_or(Ordering::Equal));
        let mut spans: Vec<[ScalarValue; 2]> = Vec::new();
        for [low, high] in all {
            match spans.last_mut() {
                Some([_, end]) if low <= *end && high > *end => *end = high,
                Some([_, end]) if low <= *end => {}
                _ => spans.push([low, high]),
            }
        }
        Self { spans, has_nulls }
    }

    fn cast(&self, to: &DataType) -> Option<Self> {
        let cast =
            |[low, high]: &[ScalarValue; 2]| Some([low.cast_to(to).ok()?, high.cast_to(to).ok()?]);
        Some(Self { spans: self.spans.iter().map(cast).collect::<Option<_>>()?, ..*self })
    }

    /// The least and the greatest value, if it is a number or a time.
    pub(super) fn limits(&self) -> Option<(f64, f64)> {
        number(&self.spans.first()?[0]).zip(number(&self.spans.last()?[1]))
    }

    /// For an equality in which NULL matches nothing.
    pub(super) fn without_nulls(self) -> Self {
        Self { has_nulls: false, ..self }
    }

    /// A condition that holds for every value in the ranges, in a form that both Atoll and Spark
    /// prune by.
    pub(super) fn holding(&self, value: &Scalar) -> Scalar {
        if let Some(narrow) = widened(value)
            && let Some(ranges) = self.cast(&narrow.data_type())
        {
            return ranges.holding(narrow);
        }
        let width = self.limits().map_or(0.0, |(low, high)| high - low);
        let gap = |at: usize| {
            number(&self.spans[at][0])
                .zip(number(&self.spans[at - 1][1]))
                .map_or(0.0, |(b, a)| b - a)
        };
        let wide = (1..self.spans.len()).filter(|&at| gap(at) >= width * NARROWEST_GAP);
        let cuts = wide.sorted_by(|&a, &b| gap(b).total_cmp(&gap(a))).take(MOST_SPANS - 1);
        let edges = cuts.chain([0, self.spans.len()]).sorted().dedup();
        let test =
            |op, bound: &ScalarValue| value.clone().compare(op, Scalar::Literal(bound.clone()));
        let within =
            |(start, end): (usize, usize)| match (&self.spans[start][0], &self.spans[end - 1][1]) {
                (low, high) if low == high => test(Op::Eq, low),
                (low, high) => Scalar::all([test(Op::GtEq, low), test(Op::LtEq, high)]),
            };
        Scalar::either(
            edges
                .tuple_windows()
                .map(within)
                .chain(self.has_nulls.then(|| value.clone().is_null())),
        )
    }
}

impl Spark {
    /// What statistics say of a value over the rows of a planned `Rel`.
    #[recursive]
    pub(super) fn ranges(&self, rel: &Rel, value: &Scalar) -> Option<Ranges> {
        let data_type = value.data_type();
        if !(data_type.is_integer() || data_type.is_string() || is_time_or_decimal(&data_type)) {
            return None;
        }
        if let Some(narrow) = widened(value) {
            return self.ranges(rel, narrow)?.cast(&data_type);
        }
        if let Some(literal) = value.as_literal() {
            let span = (!literal.is_null()).then(|| [literal.clone(), literal.clone()]);
            return Some(Ranges::new(span.into_iter().collect(), literal.is_null()));
        }
        let column = value.as_column()?;
        match rel.node() {
            Node::Scan(scan) => {
                let (_, name) = scan.columns.iter().find(|(own, _)| own == column)?;
                let extent = self.bound.get(&scan.source)?.extent(name)?;
                let read = |bound| ScalarValue::try_from_array(bound, 0).ok();
                let spans = extent.spans.iter().map(|[low, high]| Some([read(low)?, read(high)?]));
                Some(Ranges::new(spans.collect::<Option<_>>()?, extent.has_nulls))
            }
            Node::Project { input, items } => self.ranges(input, &inline(value, items)),
            Node::Union { inputs } => {
                let each = inputs
                    .iter()
                    .map(|input| self.ranges(input, value))
                    .collect::<Option<Vec<_>>>()?;
                let has_nulls = each.iter().any(|ranges| ranges.has_nulls);
                Some(Ranges::new(
                    each.into_iter().flat_map(|ranges| ranges.spans).collect(),
                    has_nulls,
                ))
            }
            Node::Join(join) => {
                let side = [&join.left, &join.right].into_iter().find(|side| side.covers(value))?;
                let is_padded = join.kind == JoinKind::Full
                    || (join.kind == JoinKind::Left && *side == join.right);
                self.ranges(side, value)
                    .map(|ranges| Ranges { has_nulls: ranges.has_nulls || is_padded, ..ranges })
            }
            Node::Aggregate(aggregate) if !aggregate.keys.contains(column) => None,
            Node::Net { weight, .. } if weight == column => None,
            Node::Values { .. } | Node::Recursive(_) => None,
            _ => rel
                .inputs()
                .first()
                .filter(|input| input.covers(value))
                .and_then(|input| self.ranges(input, value)),
        }
    }

    /// A join in which `<=>` is `=` wherever one side has no NULL. Spark hashes that much faster.
    pub(super) fn with_plain_equalities(&self, rel: Rel) -> Rel {
        let Node::Join(Join { left, right, .. }) = rel.node() else { return rel };
        let has_no_nulls =
            |side: &Rel, key: &Scalar| self.ranges(side, key).is_some_and(|all| !all.has_nulls);
        rel.map_scalars(&mut |condition| match Equality::between(
            condition,
            left.columns(),
            right.columns(),
        ) {
            Some(Equality { left: a, right: b, null_safe: true })
                if has_no_nulls(left, &a) || has_no_nulls(right, &b) =>
            {
                a.compare(Op::Eq, b)
            }
            _ => condition.clone(),
        })
    }

    /// Narrower ranges than `known`, from the least and the greatest value in each of many buckets.
    pub(super) async fn measure(
        &mut self,
        rel: &Rel,
        value: &Scalar,
        known: Ranges,
    ) -> Result<Ranges> {
        let (data_type, bucket) = (value.data_type(), Column::new("bucket", DataType::Int32));
        let [key, least, greatest] =
            ["key", "least", "greatest"].map(|name| Column::new(name, data_type.clone()));
        let keys = rel.project([(key.clone(), value.clone())]).filter([key.scalar().is_not_null()]);
        let bucketed = match known.limits() {
            Some((low, high)) if low == high => return Ok(known),
            // Buckets of one width leave the gaps between clusters of keys empty.
            Some((low, high)) => {
                let number = match data_type {
                    DataType::Date32 => apply("unix_date", vec![key.scalar()])?,
                    DataType::Timestamp(..) => apply("unix_micros", vec![key.scalar()])?,
                    _ => key.scalar(),
                };
                let float = |op, a, b: f64| {
                    Scalar::call(op, vec![a, Scalar::Literal(b.into())], DataType::Float64)
                };
                let offset = float(Op::Subtract, number.cast(&DataType::Float64), low);
                let scaled = float(Op::Multiply, offset, f64::from(BUCKETS) / (high - low));
                keys.extend([(bucket.clone(), scaled.cast(&DataType::Int32))])
            }
            None => {
                let tile = (
                    bucket.clone(),
                    WindowFunction::Ntile.of([Scalar::int(MOST_SPANS as i32)], None),
                );
                let distinct = keys.aggregate(std::slice::from_ref(&key), Vec::new());
                distinct.window(&[], &[SortKey::ascending(key.clone())], vec![tile])
            }
        };
        let calls = vec![
            (least.clone(), Min.of([key.scalar()])),
            (greatest.clone(), Max.of([key.scalar()])),
        ];
        let mut spans = Vec::new();
        for batch in
            self.collect(&bucketed.aggregate(&[bucket], calls).select(&[least, greatest])).await?
        {
            let (lows, highs) =
                (cast(batch.column(0), &data_type)?, cast(batch.column(1), &data_type)?);
            for row in 0..batch.num_rows() {
                spans.push([
                    ScalarValue::try_from_array(&lows, row)?,
                    ScalarValue::try_from_array(&highs, row)?,
                ]);
            }
        }
        Ok(Ranges::new(spans, known.has_nulls))
    }
}

fn is_time_or_decimal(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..) | DataType::Decimal128(..))
}
