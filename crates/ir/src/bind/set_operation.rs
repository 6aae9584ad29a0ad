//! UNION, INTERSECT and EXCEPT.
//!
//! All but UNION ALL count each row's copies on either side in one aggregate, which deletes can be
//! subtracted from, and then yield the row as often as the operation asks.

use arrow::datatypes::DataType::Int64;
use atoll_scalar::{
    Column, Dialect, Op, Result, Scalar, SqlError, apply, common_type, harmonize_in,
};
use sqlparser::ast::{SetOperator, SetQuantifier};

use super::fuzzy_union::match_fields;
use super::relation::{Field, Relation};
use super::unsupported;
use crate::{AggregateFunction, Rel};

pub(super) fn combine(
    dialect: Dialect,
    left: Relation,
    op: SetOperator,
    quantifier: SetQuantifier,
    right: Relation,
) -> Result<Relation> {
    let all = match quantifier {
        SetQuantifier::All => true,
        SetQuantifier::Distinct | SetQuantifier::None => false,
        other => return Err(unsupported(format!("{op} {other}"))),
    };
    let (ours, theirs) = (left.columns(), right.columns());
    if ours.len() != theirs.len() {
        return Err(SqlError::new(format!(
            "{op} has {} columns on its left and {} on its right",
            ours.len(),
            theirs.len()
        )));
    }
    let (mut fields, mut pairs) = (Vec::new(), Vec::new());
    for (field, other) in left.visible().zip(&theirs) {
        let mut pair = [field.column.scalar(), other.scalar()];
        if dialect == Dialect::Hive && op == SetOperator::Union {
            pair = match_fields(&pair[0], &pair[1])?;
        }
        pairs.push(pair.clone());
        let pair = harmonize_in(dialect, pair.into());
        let data_type =
            common_type(&[pair[0].data_type(), pair[1].data_type()]).map_err(|error| {
                SqlError::new(format!("in the column `{}` of {op}: {error}", field.name))
            })?;
        // Keeping the left side's columns lets a long chain of unions stay one flat union.
        let unchanged = data_type == *field.column.data_type() && !data_type.is_floating();
        let column =
            if unchanged { field.column.clone() } else { Column::new(&field.name, data_type) };
        fields.push(Field::new(&field.name, column));
    }
    let columns: Vec<_> = fields.iter().map(|field| field.column.clone()).collect();
    let compares = !(all && op == SetOperator::Union);
    let [left, right] = [(left.rel, 0), (right.rel, 1)].map(|(rel, side)| {
        rel.project(columns.iter().zip(&pairs).map(|(column, pair)| {
            let value = pair[side].clone().cast(column.data_type());
            (column.clone(), if compares { value.into_grouping_key() } else { value })
        }))
    });
    let rel = match (op, all) {
        (SetOperator::Union, true) => Rel::union(&columns, [left, right]),
        (SetOperator::Union, false) => {
            Rel::union(&columns, [left, right]).aggregate(&columns, Vec::new())
        }
        _ => by_counts(&left, op == SetOperator::Intersect, all, &right)?,
    };
    Ok(Relation { rel, fields, order: Vec::new() })
}

fn by_counts(left: &Rel, intersect: bool, all: bool, right: &Rel) -> Result<Rel> {
    let columns = left.columns();
    let sides = ["from_left", "from_right"].map(|name| Column::new(name, Int64));
    let tagged = [columns, &sides].concat();
    let both = [left, right]
        .into_iter()
        .zip(&sides)
        .map(|(rel, side)| rel.extend([(side.clone(), Scalar::bigint(1))]));
    let [ours, theirs] = ["in_left", "in_right"].map(|name| Column::new(name, Int64));
    let counts = [&ours, &theirs].into_iter().zip(&sides);
    let counts = counts
        .map(|(count, side)| (count.clone(), AggregateFunction::Count.of([side.scalar()])))
        .collect();
    let counted =
        Rel::union(&tagged, both.map(|side| side.padded(&tagged))).aggregate(columns, counts);

    let (ours, theirs) = (ours.scalar(), theirs.scalar());
    let has = |count: Scalar| count.compare(Op::Gt, Scalar::bigint(0));
    let rel = match (intersect, all) {
        (true, false) => counted.filter([has(ours), has(theirs)]),
        (false, false) => counted.filter([theirs.compare(Op::Eq, Scalar::bigint(0))]),
        (true, true) => counted.repeat(apply("least", vec![ours, theirs])?)?,
        (false, true) => counted.repeat(apply("-", vec![ours, theirs])?)?,
    };
    Ok(rel.select(columns))
}
