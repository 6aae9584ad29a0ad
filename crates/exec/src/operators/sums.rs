//! The sum of integers or decimals, which fails just if the total does not fit, whatever the order
//! of its terms.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Int32Type,
};
use atoll_ir::Dialect;
use atoll_scalar::type_name;
use datafusion_common::{DataFusionError, Result, exec_datafusion_err};
use datafusion_expr::{EmitTo, GroupsAccumulator};

/// Its state is two columns: the sums, which wrap around, and their carries.
#[derive(Clone)]
pub(crate) struct Sums<N> {
    result: DataType,
    sums: Vec<N>,
    seen: Vec<bool>,
    /// How often each sum has wrapped around upwards, less how often downwards. Empty until one
    /// has.
    carries: Vec<i32>,
}

/// An integer, and the Arrow type whose values are such.
pub(crate) trait Summand: ArrowNativeTypeOp {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

impl Summand for i64 {
    type Arrow = arrow::datatypes::Int64Type;
}

impl Summand for i128 {
    type Arrow = Decimal128Type;
}

impl<N: Summand> Sums<N> {
    pub(crate) fn new(result: DataType) -> Self {
        Self { result, sums: Vec::new(), seen: Vec::new(), carries: Vec::new() }
    }

    fn overflow(&self) -> DataFusionError {
        exec_datafusion_err!(
            "arithmetic overflow: a sum does not fit {}",
            type_name(&self.result, Dialect::Spark)
        )
    }

    /// The sums, and their carries if any sum has wrapped around.
    fn take(&mut self, emit: EmitTo) -> (ArrayRef, Option<Vec<i32>>) {
        let carries = (!self.carries.is_empty()).then(|| {
            self.carries.resize(self.sums.len(), 0);
            emit.take_needed(&mut self.carries)
        });
        let (sums, seen) =
            (emit.take_needed(&mut self.sums), NullBuffer::from(emit.take_needed(&mut self.seen)));
        let sums =
            PrimitiveArray::<N::Arrow>::new(sums.into(), (seen.null_count() > 0).then_some(seen));
        (Arc::new(sums.with_data_type(self.result.clone())), carries)
    }
}

#[cold]
fn carry(carries: &mut Vec<i32>, group: usize, times: i32) {
    carries.resize(carries.len().max(group + 1), 0);
    carries[group] = carries[group].saturating_add(times);
}

impl<N: Summand> GroupsAccumulator for Sums<N> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.sums.resize(total, N::ZERO);
        self.seen.resize(total, false);
        let values = values[0].as_primitive::<N::Arrow>();
        let (sums, seen, carries) =
            (self.sums.as_mut_slice(), self.seen.as_mut_slice(), &mut self.carries);
        let mut add = |group: usize, value: N| {
            let (old, new) = (sums[group], sums[group].add_wrapping(value));
            (sums[group], seen[group]) = (new, true);
            if new.is_lt(old) != value.is_lt(N::ZERO) {
                carry(carries, group, if new.is_lt(old) { 1 } else { -1 });
            }
        };
        match values.nulls() {
            None => {
                groups.iter().zip(values.values()).for_each(|(&group, &value)| add(group, value))
            }
            Some(nulls) => nulls.valid_indices().for_each(|at| add(groups[at], values.value(at))),
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        let carries = states[1].as_primitive::<Int32Type>();
        if carries.null_count() < carries.len() {
            let each =
                groups.iter().zip(carries).filter_map(|(&group, times)| Some((group, times?)));
            each.for_each(|(group, times)| carry(&mut self.carries, group, times));
        }
        self.update_batch(states, groups, None, total)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let (sums, carries) = self.take(emit);
        let carries = carries.map_or_else(|| Int32Array::new_null(sums.len()), Int32Array::from);
        Ok(vec![sums, Arc::new(carries)])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let (sums, carries) = self.take(emit);
        if carries.iter().flatten().any(|times| *times != 0) {
            return Err(self.overflow());
        }
        if let DataType::Decimal128(precision, _) = self.result {
            sums.as_primitive::<Decimal128Type>()
                .validate_decimal_precision(precision)
                .map_err(|_| self.overflow())?;
        }
        Ok(sums)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let sums = values[0].as_primitive::<N::Arrow>().clone().with_data_type(self.result.clone());
        Ok(vec![Arc::new(sums), Arc::new(Int32Array::new_null(values[0].len()))])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * (size_of::<N>() + 1) + self.carries.capacity() * size_of::<i32>()
    }
}
