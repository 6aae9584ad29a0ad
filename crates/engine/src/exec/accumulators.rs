//! The aggregates that DataFusion lacks: a sum that fails on overflow, and the first row in any order.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, PrimitiveArray, StructArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Field, FieldRef, Int64Type};
use arrow::row::{RowConverter, SortField};
use atoll_ir::{Dialect, SortKey};
use atoll_scalar::type_name;
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

pub(super) fn checked_sum(data_type: &DataType) -> Arc<AggregateUDF> {
    Function::udaf(data_type.clone(), None)
}

/// The first of the rows whose columns are the keys. For an `extreme`, of one key, NULLs are skipped and the result
/// is the value; otherwise it is a struct of all the values.
pub(super) fn first_in_order(keys: &[SortKey], extreme: bool) -> Arc<AggregateUDF> {
    let options = |key: &SortKey| SortOptions { descending: key.descending, nulls_first: key.nulls_first };
    let order = keys.iter().map(|key| (key.column.data_type().clone(), options(key))).collect();
    Function::udaf(if extreme { keys[0].column.data_type().clone() } else { row_type(keys) }, Some((order, extreme)))
}

pub(super) fn row_type(keys: &[SortKey]) -> DataType {
    DataType::Struct(
        keys.iter()
            .enumerate()
            .map(|(at, key)| Field::new(at.to_string(), key.column.data_type().clone(), true))
            .collect(),
    )
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    signature: Signature,
    result: DataType,
    /// None for a sum.
    first: Option<(Vec<(DataType, SortOptions)>, bool)>,
}

impl Function {
    fn udaf(result: DataType, first: Option<(Vec<(DataType, SortOptions)>, bool)>) -> Arc<AggregateUDF> {
        Arc::new(AggregateUDF::new_from_impl(Self {
            signature: Signature::variadic_any(Volatility::Immutable),
            result,
            first,
        }))
    }

    fn groups(&self) -> Result<Box<dyn GroupsAccumulator>> {
        let result = self.result.clone();
        Ok(match (&self.first, &result) {
            (None, DataType::Int64) => Box::new(Sums::<Int64Type> { result, sums: Vec::new(), seen: Vec::new() }),
            (None, _) => Box::new(Sums::<Decimal128Type> { result, sums: Vec::new(), seen: Vec::new() }),
            (Some((order, extreme)), _) => {
                let fields =
                    order.iter().map(|(data_type, options)| SortField::new_with_options(data_type.clone(), *options));
                let converter = RowConverter::new(fields.collect())?;
                Box::new(Firsts { result, extreme: *extreme, converter, rows: Vec::new(), bytes: 0 })
            }
        })
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        if self.first.is_some() { "first_in_order" } else { "checked_sum" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let state = if self.first.is_some() { DataType::Binary } else { self.result.clone() };
        Ok(vec![Arc::new(Field::new(format!("{}[state]", args.name), state, true))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let mut groups = self.groups()?;
        let state = if self.first.is_some() { &DataType::Binary } else { &self.result };
        groups.merge_batch(&[arrow::array::new_null_array(state, 1)], &[0], 1)?;
        Ok(Box::new(OneGroup(std::sync::Mutex::new(groups))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        self.groups()
    }
}

struct Sums<T: ArrowPrimitiveType> {
    result: DataType,
    sums: Vec<T::Native>,
    seen: Vec<bool>,
}

impl<T: ArrowPrimitiveType> Sums<T> {
    fn overflow(&self) -> datafusion::common::DataFusionError {
        exec_datafusion_err!("arithmetic overflow: a sum does not fit {}", type_name(&self.result, Dialect::Spark))
    }
}

impl<T: ArrowPrimitiveType + Send> GroupsAccumulator for Sums<T> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.sums.resize(total, T::Native::ZERO);
        self.seen.resize(total, false);
        let (values, mut fits) = (values[0].as_primitive::<T>(), true);
        let (sums, seen) = (self.sums.as_mut_slice(), self.seen.as_mut_slice());
        let mut add = |group: usize, value: T::Native| {
            let (old, new) = (sums[group], sums[group].add_wrapping(value));
            fits &= new.is_lt(old) == value.is_lt(T::Native::ZERO);
            (sums[group], seen[group]) = (new, true);
        };
        match values.nulls() {
            None => groups.iter().zip(values.values()).for_each(|(&group, &value)| add(group, value)),
            Some(nulls) => nulls.valid_indices().for_each(|at| add(groups[at], values.value(at))),
        }
        if fits { Ok(()) } else { Err(self.overflow()) }
    }

    fn merge_batch(&mut self, values: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.update_batch(values, groups, None, total)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let (sums, seen) = (emit.take_needed(&mut self.sums), NullBuffer::from(emit.take_needed(&mut self.seen)));
        let sums = PrimitiveArray::<T>::new(sums.into(), (seen.null_count() > 0).then_some(seen));
        Ok(vec![Arc::new(sums.with_data_type(self.result.clone()))])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let sums = self.state(emit)?.remove(0);
        if let DataType::Decimal128(precision, _) = self.result {
            sums.as_primitive::<Decimal128Type>().validate_decimal_precision(precision).map_err(|_| self.overflow())?;
        }
        Ok(sums)
    }

    fn convert_to_state(&self, values: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(values[0].as_primitive::<T>().clone().with_data_type(self.result.clone()))])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * (size_of::<T::Native>() + 1)
    }
}

/// Keeps each group's least row in Arrow's row format, whose bytes sort as the rows do.
struct Firsts {
    result: DataType,
    extreme: bool,
    converter: RowConverter,
    /// Empty for a group without a row.
    rows: Vec<Vec<u8>>,
    bytes: usize,
}

impl Firsts {
    fn encode(&self, values: &[ArrayRef]) -> Result<BinaryArray> {
        let (offsets, bytes, _) = self.converter.convert_columns(values)?.try_into_binary()?.into_parts();
        Ok(BinaryArray::new(offsets, bytes, values[0].logical_nulls().filter(|_| self.extreme)))
    }

    fn take_rows(&mut self, emit: EmitTo) -> Vec<Vec<u8>> {
        let rows = emit.take_needed(&mut self.rows);
        self.bytes -= rows.iter().map(Vec::capacity).sum::<usize>();
        rows
    }
}

impl GroupsAccumulator for Firsts {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.merge_batch(&[Arc::new(self.encode(values)?)], groups, total)
    }

    fn merge_batch(&mut self, values: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.rows.resize(total, Vec::new());
        for (row, &group) in values[0].as_binary::<i32>().iter().zip(groups) {
            let first = &mut self.rows[group];
            if let Some(row) = row.filter(|row| first.is_empty() || *row < first.as_slice()) {
                self.bytes -= first.capacity();
                row.clone_into(first);
                self.bytes += first.capacity();
            }
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let rows = self.take_rows(emit);
        Ok(vec![Arc::new(rows.iter().map(|row| (!row.is_empty()).then_some(row)).collect::<BinaryArray>())])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let (rows, parser) = (self.take_rows(emit), self.converter.parser());
        let mut arrays =
            self.converter.convert_rows(rows.iter().filter(|row| !row.is_empty()).map(|row| parser.parse(row)))?;
        let present = match &self.result {
            DataType::Struct(fields) if !self.extreme => Arc::new(StructArray::try_new(fields.clone(), arrays, None)?),
            result => cast(&arrays.remove(0), result)?,
        };
        if present.len() == rows.len() {
            return Ok(present);
        }
        let mut numbers = 0..;
        let places: UInt32Array = rows.iter().map(|row| if row.is_empty() { None } else { numbers.next() }).collect();
        Ok(take(&present, &places, None)?)
    }

    fn convert_to_state(&self, values: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.encode(values)?)])
    }

    fn size(&self) -> usize {
        self.bytes + self.rows.capacity() * size_of::<Vec<u8>>()
    }
}

/// An accumulator for an aggregate without keys, or a window. The lock is only there to make it `Sync`.
struct OneGroup(std::sync::Mutex<Box<dyn GroupsAccumulator>>);

impl OneGroup {
    fn groups(&mut self) -> &mut dyn GroupsAccumulator {
        self.0.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner).as_mut()
    }

    /// Emitting empties the group, and a window goes on adding to it.
    fn copy_of_state(&mut self) -> Result<Vec<ArrayRef>> {
        let state = self.groups().state(EmitTo::All)?;
        self.merge_batch(&state)?;
        Ok(state)
    }
}

impl Debug for OneGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OneGroup")
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.groups().update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.groups().merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.copy_of_state()?.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let state = self.copy_of_state()?;
        let value = self.groups().evaluate(EmitTo::All)?;
        self.merge_batch(&state)?;
        ScalarValue::try_from_array(&value, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
