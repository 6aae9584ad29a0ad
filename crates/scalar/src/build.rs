//! Short ways to build expressions whose types already agree.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;

use crate::{Op, Scalar};

impl Scalar {
    pub fn boolean(value: bool) -> Self {
        Self::Literal(ScalarValue::Boolean(Some(value)))
    }

    pub fn int(value: i32) -> Self {
        Self::Literal(ScalarValue::Int32(Some(value)))
    }

    pub fn bigint(value: i64) -> Self {
        Self::Literal(ScalarValue::Int64(Some(value)))
    }

    pub fn string(value: impl Into<String>) -> Self {
        Self::Literal(ScalarValue::Utf8View(Some(value.into())))
    }

    pub fn null(data_type: &DataType) -> Self {
        ScalarValue::try_from(data_type)
            .map_or_else(|_| Self::Literal(ScalarValue::Null).cast(data_type), Self::Literal)
    }

    pub fn cast(self, to: &DataType) -> Self {
        if self.data_type() == *to { self } else { Self::call(Op::Cast, vec![self], to.clone()) }
    }

    /// Compares two values of one type.
    pub fn compare(self, op: Op, other: Scalar) -> Self {
        Self::call(op, vec![self, other], DataType::Boolean)
    }

    pub fn is_null(self) -> Self {
        Self::call(Op::IsNull, vec![self], DataType::Boolean)
    }

    pub fn is_not_null(self) -> Self {
        Self::call(Op::IsNotNull, vec![self], DataType::Boolean)
    }

    pub fn negated(self) -> Self {
        Self::call(Op::Not, vec![self], DataType::Boolean)
    }

    pub fn or_else(self, fallback: Scalar) -> Self {
        let data_type = self.data_type();
        Self::call(Op::Coalesce, vec![self, fallback], data_type)
    }

    /// `CASE WHEN self THEN then ELSE otherwise END`
    pub fn choose(self, then: Scalar, otherwise: Scalar) -> Self {
        let data_type = then.data_type();
        Self::call(Op::Case, vec![self, then, otherwise], data_type)
    }

    /// The AND of the conditions; TRUE if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Scalar>) -> Self {
        Self::connect(Op::And, conditions)
    }

    /// The OR of the conditions; FALSE if there are none.
    pub fn either(conditions: impl IntoIterator<Item = Scalar>) -> Self {
        Self::connect(Op::Or, conditions)
    }

    /// The conditions whose AND this is.
    pub fn conjuncts(&self) -> Vec<Scalar> {
        self.operands(Op::And)
    }

    /// The conditions whose OR this is.
    pub fn disjuncts(&self) -> Vec<Scalar> {
        self.operands(Op::Or)
    }

    fn connect(op: Op, conditions: impl IntoIterator<Item = Scalar>) -> Self {
        let mut args: Vec<Scalar> =
            conditions.into_iter().flat_map(|condition| condition.operands(op)).collect();
        match args.len() {
            0 => Self::boolean(op == Op::And),
            1 => args.remove(0),
            _ => Self::call(op, args, DataType::Boolean),
        }
    }

    fn operands(&self, op: Op) -> Vec<Scalar> {
        if self.op() == Some(op) {
            self.args().iter().flat_map(|arg| arg.operands(op)).collect()
        } else if *self == Self::boolean(op == Op::And) {
            Vec::new()
        } else {
            vec![self.clone()]
        }
    }
}

/// The expression in a form whose equal values have equal bits, for keys of joins, groups and
/// sorts.
pub fn comparable(scalar: Scalar) -> Scalar {
    let data_type = scalar.data_type();
    if scalar.op() == Some(Op::Comparable) || !crate::holds_float(&data_type) {
        return scalar;
    }
    Scalar::call(Op::Comparable, vec![scalar], data_type)
}
