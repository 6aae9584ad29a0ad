//! Typing of comparisons and IN.

use arrow::datatypes::DataType;

use super::arithmetic::tighten_literals;
use super::{Strings, common_type, is_lossless, wider};
use crate::types::{self, name};
use crate::{Op, Result, Scalar, SqlError};

pub(crate) fn compare(op: Op, left: Scalar, right: Scalar) -> Result<Scalar> {
    let (left, right) = tighten_literals(left, right);
    let (left_type, right_type) = (left.data_type(), right.data_type());
    let common = wider(&left_type, &right_type, Strings::Promote).ok_or_else(|| {
        SqlError::new(format!("cannot compare {} with {}", name(&left_type), name(&right_type)))
    })?;
    require_ordered(&common)?;
    Ok(if let Some(right) = narrow(&right, &common, &left_type) {
        left.compare(op, right)
    } else if let Some(left) = narrow(&left, &common, &right_type) {
        left.compare(op, right)
    } else {
        left.cast(&common).compare(op, right.cast(&common))
    })
}

pub(crate) fn in_list(value: Scalar, list: Vec<Scalar>) -> Result<Scalar> {
    let own_type = value.data_type();
    let types: Vec<_> =
        std::iter::once(own_type.clone()).chain(list.iter().map(Scalar::data_type)).collect();
    let common = common_type(&types)?;
    require_ordered(&common)?;
    let narrowed: Option<Vec<_>> =
        list.iter().map(|item| narrow(item, &common, &own_type)).collect();
    let args = match narrowed {
        Some(list) => std::iter::once(value).chain(list).collect(),
        None => std::iter::once(value).chain(list).map(|item| item.cast(&common)).collect(),
    };
    Ok(Scalar::call(Op::In, args, DataType::Boolean))
}

pub(crate) fn require_ordered(data_type: &DataType) -> Result<()> {
    if types::holds_variant(data_type) {
        return Err(SqlError::new("values of type VARIANT cannot be compared")
            .with_help("cast them first, as in `v:id::bigint`"));
    }
    if types::holds_map(data_type) {
        return Err(SqlError::new(format!(
            "values of type {} cannot be compared",
            name(data_type)
        ))
        .with_help("compare `sort_array(map_entries(...))`"));
    }
    Ok(())
}

/// A constant as a literal of the other side's own type, if comparing there gives the answers that
/// comparing as `common` does. That leaves a column bare, which file statistics need.
fn narrow(constant: &Scalar, common: &DataType, own_type: &DataType) -> Option<Scalar> {
    if own_type == common || !is_lossless(own_type, common) {
        return None;
    }
    constant.constant()?;
    let wide = constant.clone().cast(common).fold();
    let narrow = wide.clone().cast(own_type).fold();
    (narrow.as_literal().is_some() && narrow.clone().cast(common).fold() == wide).then_some(narrow)
}
