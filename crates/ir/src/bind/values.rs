//! Small expressions that several lowerings build or take apart.

use arrow::datatypes::DataType;
use atoll_scalar::Scalar;
use datafusion_common::ScalarValue;

pub(super) fn struct_fields(value: &Scalar) -> Option<Vec<(String, Scalar)>> {
    let arrow::datatypes::DataType::Struct(fields) = value.data_type() else { return None };
    Some(
        fields
            .iter()
            .enumerate()
            .map(|(at, field)| (field.name().clone(), field_at(value, at)))
            .collect(),
    )
}

/// The field at this position of a struct.
pub(super) fn field_at(value: &Scalar, at: usize) -> Scalar {
    match value.data_type() {
        arrow::datatypes::DataType::Struct(fields) => Scalar::call(
            atoll_scalar::Op::Field(at),
            vec![value.clone()],
            fields[at].data_type().clone(),
        ),
        _ => value.clone(),
    }
}

/// A struct of these values, whose fields are named by position.
pub(super) fn tuple(values: Vec<Scalar>) -> Scalar {
    use arrow::datatypes::{DataType, Field};
    let fields = values
        .iter()
        .enumerate()
        .map(|(at, value)| Field::new(format!("col{}", at + 1), value.data_type(), true));
    let data_type = DataType::Struct(fields.collect());
    Scalar::call(atoll_scalar::Op::Struct, values, data_type)
}

pub(super) fn only_if(test: Scalar, value: Scalar) -> Scalar {
    let null = Scalar::null(&value.data_type());
    if test == Scalar::boolean(true) { value } else { test.choose(value, null) }
}

pub(super) fn none_null(values: &[Scalar]) -> Scalar {
    Scalar::all(values.iter().cloned().map(Scalar::is_not_null))
}

pub(super) fn double(value: f64) -> Scalar {
    Scalar::Literal(ScalarValue::Float64(Some(value)))
}

/// The value of a constant of any integer type.
pub(super) fn integer(scalar: &Scalar) -> Option<i64> {
    match scalar.data_type().is_integer().then(|| scalar.clone().cast(&DataType::Int64).fold())? {
        Scalar::Literal(ScalarValue::Int64(value)) => value,
        _ => None,
    }
}
