//! The equalities among a join's conditions: what hashing, pruning and decorrelation go by.

use atoll_scalar::{Column, Op, Scalar};

/// A condition that equates an expression over one side with an expression over the other.
#[derive(Clone, Debug)]
pub struct Equality {
    pub left: Scalar,
    pub right: Scalar,
    pub null_safe: bool,
}

impl Equality {
    pub fn mirrored(&self) -> Self {
        Self { left: self.right.clone(), right: self.left.clone(), null_safe: self.null_safe }
    }

    pub fn between(condition: &Scalar, left: &[Column], right: &[Column]) -> Option<Self> {
        let (Some(op @ (Op::Eq | Op::NullSafeEq)), [a, b]) = (condition.op(), condition.args())
        else {
            return None;
        };
        let within = |scalar: &Scalar, side: &[Column]| {
            let columns = scalar.columns();
            !columns.is_empty() && columns.iter().all(|column| side.contains(column))
        };
        let (a, b) =
            [(a, b), (b, a)].into_iter().find(|(a, b)| within(a, left) && within(b, right))?;
        condition.volatile().is_none().then(|| Self {
            left: a.clone(),
            right: b.clone(),
            null_safe: op == Op::NullSafeEq,
        })
    }
}

/// Conditions that pair up two lists of columns as grouping does: NULL matches NULL.
pub fn same_values(left: &[Column], right: &[Column]) -> Vec<Scalar> {
    left.iter().zip(right).map(|(a, b)| a.scalar().compare(Op::NullSafeEq, b.scalar())).collect()
}
