//! The typed expression tree. Every coercion is an explicit cast, so no later step infers a type.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::DataType;
use atoll_types::SqlType;
use datafusion_common::ScalarValue;
use recursive::recursive;

use crate::Function;

/// A column of a plan. Two columns are the same only if one is a clone of the other; the name is
/// just a label.
#[derive(Clone)]
pub struct Column(Arc<ColumnData>);

struct ColumnData {
    id: u64,
    name: String,
    sql_type: SqlType,
    data_type: DataType,
}

impl Column {
    /// A column of the plainest type that is held as `data_type`.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self::fresh(name.into(), SqlType::from_arrow(&data_type), data_type)
    }

    /// A column of the same type as this value.
    pub fn holding(name: impl Into<String>, value: &Scalar) -> Self {
        Self::fresh(name.into(), value.sql_type(), value.data_type())
    }

    pub fn of_type(name: impl Into<String>, sql_type: SqlType) -> Self {
        let data_type = sql_type.to_arrow();
        Self::fresh(name.into(), sql_type, data_type)
    }

    fn fresh(name: String, sql_type: SqlType, data_type: DataType) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(ColumnData { id, name, sql_type, data_type }))
    }

    /// Another column with this one's label and type.
    pub fn fresh_copy(&self) -> Self {
        Self::fresh(self.name().into(), self.sql_type().clone(), self.data_type().clone())
    }

    /// Unique within the process, and different from run to run: never store or print it.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What its values mean.
    pub fn sql_type(&self) -> &SqlType {
        &self.0.sql_type
    }

    /// How its values are held.
    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    pub fn scalar(&self) -> Scalar {
        Scalar::Column(self.clone())
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.0.name, self.0.id)
    }
}

/// One side of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Column(Column),
    Literal(ScalarValue),
    /// `current_timestamp`. A query binds it as `After`; `current_date` is its cast to DATE.
    Clock(Moment),
    Call(Arc<Call>),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub op: Op,
    pub args: Vec<Scalar>,
    pub data_type: DataType,
    size: usize,
}

/// The operators that plans are built from or look into. Everything else is a [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Two or more arguments. A later one cannot fail on a row that an earlier one has decided.
    And,
    Or,
    Not,
    /// Comparisons take two arguments of one type.
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// `<=>`, or IS NOT DISTINCT FROM.
    NullSafeEq,
    IsNull,
    IsNotNull,
    /// The value, then the list, all of one type.
    In,
    /// Pairs of condition and result, then the ELSE value, which is always there. Lazy.
    Case,
    /// Lazy.
    Coalesce,
    /// To the call's type.
    Cast,
    TryCast,
    /// Arithmetic yields the call's type; a decimal result is rounded half up to it.
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    /// A struct of the arguments, with the field names of the call's type.
    Struct,
    /// The field at this position of a struct.
    Field(usize),
    /// Fails with the message in its argument. It has whatever type its place needs.
    Raise,
    /// Identity, except that all zeros of a float become one value, and so do all NaNs.
    Comparable,
    /// An argument of a higher-order function: the parameters, then the body, whose type it has.
    Lambda,
    /// A lambda's parameter. They are numbered from the outermost lambda inwards.
    Parameter(usize),
    Function(Function),
}

impl Scalar {
    /// A call whose arguments already have the types that `op` needs.
    pub fn call(op: Op, args: Vec<Scalar>, data_type: DataType) -> Self {
        let size = args.iter().map(Self::size).fold(1, usize::saturating_add);
        Self::Call(Arc::new(Call { op, args, data_type, size }))
    }

    /// How many nodes it has. A part that it shares counts each time, as it does for whatever walks
    /// it.
    pub fn size(&self) -> usize {
        match self {
            Self::Call(call) => call.size,
            _ => 1,
        }
    }

    /// What its values mean.
    pub fn sql_type(&self) -> SqlType {
        match self {
            Self::Column(column) => column.sql_type().clone(),
            _ if let Some(length) = self.padded_length() => SqlType::Char(length),
            _ => SqlType::from_arrow(&self.data_type()),
        }
    }

    /// How its values are held.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Column(column) => column.data_type().clone(),
            Self::Literal(value) => value.data_type(),
            Self::Clock(_) => SqlType::Timestamp.to_arrow(),
            Self::Call(call) => call.data_type.clone(),
        }
    }

    pub fn args(&self) -> &[Scalar] {
        match self {
            Self::Call(call) => &call.args,
            _ => &[],
        }
    }

    pub fn op(&self) -> Option<Op> {
        match self {
            Self::Call(call) => Some(call.op),
            _ => None,
        }
    }

    /// The first name of the function that it calls, if it calls one.
    pub fn function_name(&self) -> Option<&'static str> {
        if let Op::Function(function) = self.op()? { Some(function.name()) } else { None }
    }

    pub fn as_column(&self) -> Option<&Column> {
        match self {
            Self::Column(column) => Some(column),
            _ => None,
        }
    }

    /// The value, if this is a literal.
    pub fn as_literal(&self) -> Option<&ScalarValue> {
        match self {
            Self::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Whether this expression, or any part of it, passes the test.
    #[recursive]
    pub fn any(&self, test: &mut dyn FnMut(&Scalar) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.any(test))
    }

    /// Replaces the outermost parts for which `replacement` has an answer.
    #[recursive]
    pub fn replace(&self, replacement: &mut dyn FnMut(&Scalar) -> Option<Scalar>) -> Scalar {
        replacement(self).unwrap_or_else(|| match self {
            Self::Call(call) => {
                let args = call.args.iter().map(|arg| arg.replace(replacement)).collect();
                Self::call(call.op, args, call.data_type.clone())
            }
            leaf => leaf.clone(),
        })
    }

    /// The columns that it reads, each once, in order of appearance.
    pub fn columns(&self) -> Vec<Column> {
        let mut found = Vec::new();
        self.any(&mut |part| {
            found.extend(part.as_column().filter(|column| !found.contains(*column)).cloned());
            false
        });
        found
    }

    pub fn reads_clock(&self) -> bool {
        self.any(&mut |part| matches!(part, Self::Clock(_)))
    }
}
