//! What a kernel is given.

use arrow::array::{Array, ArrayRef, Datum, UInt32Array};
use arrow::datatypes::DataType;

use super::room::{is_copied, require};
use super::{Value, from_values, to_values};
use crate::Op;
use crate::failure::Outcome;

/// Results of this size are not worth a look at the memory.
pub(super) const FEW_BYTES: usize = 1 << 20;

/// An argument's values for a batch. A constant has one, which stands for every row.
pub(crate) struct Arg {
    pub(crate) array: ArrayRef,
    pub(crate) is_constant: bool,
}

impl Datum for Arg {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant)
    }
}

/// A call's arguments for a batch.
pub(crate) struct Args<'a> {
    pub(crate) op: Op,
    pub(crate) args: Vec<Arg>,
    pub(crate) rows: usize,
    pub(crate) result: &'a DataType,
}

impl Args<'_> {
    pub(crate) fn data_type(&self, position: usize) -> &DataType {
        self.args[position].array.data_type()
    }

    /// Fails unless the call can have so many more bytes.
    pub(crate) fn require(&self, bytes: usize) -> Outcome<()> {
        match self.op {
            Op::Function(function) => {
                require(bytes, format_args!("the result of `{}`", function.name()))
            }
            _ => require(bytes, "the result of an expression"),
        }
    }

    /// An argument with a value for every row.
    pub(crate) fn column(&self, position: usize) -> Outcome<ArrayRef> {
        let array = &self.args[position].array;
        if array.len() == self.rows {
            return Ok(array.clone());
        }
        if is_copied(array.data_type()) {
            self.require(array.get_array_memory_size().saturating_mul(self.rows))?;
        }
        Ok(arrow::compute::take(array, &UInt32Array::from_value(0, self.rows), None)?)
    }

    /// An argument that is the same in every row, and not NULL.
    pub(crate) fn constant(&self, position: usize) -> Option<Value<'_>> {
        let arg = self.args.get(position).filter(|arg| arg.is_constant)?;
        to_values(&arg.array).ok()?.pop().filter(|value| !value.is_null())
    }

    /// Calls the kernel on each row.
    pub(crate) fn map(
        &self,
        kernel: &dyn for<'a> Fn(&Row<'a>) -> Outcome<Value<'a>>,
    ) -> Outcome<ArrayRef> {
        let columns =
            self.args.iter().map(|arg| to_values(&arg.array)).collect::<Outcome<Vec<_>>>()?;
        let (mut results, mut bytes) = (Vec::with_capacity(self.rows), 0);
        for index in 0..self.rows {
            let row = Row { args: &self.args, columns: &columns, index, result: self.result };
            let result = kernel(&row)?;
            // They will be copied into an array.
            bytes += result.bytes_within();
            if bytes > FEW_BYTES {
                self.require(bytes)?;
            }
            results.push(result);
        }
        from_values(&results.iter().collect::<Vec<_>>(), self.result)
    }

    pub(crate) fn for_each(&self, visit: &mut dyn FnMut(&Row) -> Outcome<()>) -> Outcome<()> {
        let columns =
            self.args.iter().map(|arg| to_values(&arg.array)).collect::<Outcome<Vec<_>>>()?;
        (0..self.rows).try_for_each(|index| {
            visit(&Row { args: &self.args, columns: &columns, index, result: self.result })
        })
    }

    /// Calls the kernel on each row that has no NULL argument. The others yield NULL.
    pub(crate) fn map_present(
        &self,
        kernel: &dyn for<'a> Fn(&Row<'a>) -> Outcome<Value<'a>>,
    ) -> Outcome<ArrayRef> {
        self.map(&|row| {
            if row.values().any(Value::is_null) { Ok(Value::Null) } else { kernel(row) }
        })
    }
}

/// A call's arguments for one row.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    args: &'a [Arg],
    columns: &'a [Vec<Value<'a>>],
    index: usize,
    pub(crate) result: &'a DataType,
}

impl<'a> Row<'a> {
    /// An argument that the call may have left out.
    pub(crate) fn optional(&self, position: usize) -> Option<&'a Value<'a>> {
        let column = self.columns.get(position)?;
        column.get(self.index).or(column.first())
    }

    pub(crate) fn value(&self, position: usize) -> &'a Value<'a> {
        self.optional(position).unwrap_or(&Value::Null)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &'a Value<'a>> + use<'a> {
        let row = *self;
        (0..self.columns.len()).map(move |position| row.value(position))
    }

    pub(crate) fn data_type(&self, position: usize) -> &'a DataType {
        self.args[position].array.data_type()
    }

    pub(crate) fn int(&self, position: usize) -> i64 {
        self.value(position).int()
    }

    pub(crate) fn float(&self, position: usize) -> f64 {
        self.value(position).float()
    }

    pub(crate) fn str(&self, position: usize) -> &'a str {
        self.value(position).str()
    }

    pub(crate) fn bytes(&self, position: usize) -> &'a [u8] {
        self.value(position).bytes()
    }

    pub(crate) fn list(&self, position: usize) -> &'a [Value<'a>] {
        self.value(position).list()
    }

    pub(crate) fn entries(&self, position: usize) -> &'a [(Value<'a>, Value<'a>)] {
        self.value(position).entries()
    }
}
