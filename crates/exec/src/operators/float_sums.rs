//! Sums, variances and covariances of floats, from [`ExactSum`]s. None depends on the order of
//! rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Float64Array, Int64Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use atoll_scalar::{ExactSum, Of};
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::{EmitTo, GroupsAccumulator};
use itertools::Itertools;

/// In rows.
const READ_AHEAD: usize = 256;

/// The sum of a DOUBLE, or what [`AggregateFunction::ExactSum`](atoll_ir::AggregateFunction)
/// describes. Its state is one binary column.
#[derive(Clone)]
pub(crate) struct FloatSums {
    /// DOUBLE, or BINARY for the sum unrounded.
    result: DataType,
    /// None until a group has had a term.
    sums: Vec<Option<ExactSum>>,
}

impl FloatSums {
    pub(crate) fn new(result: DataType) -> Self {
        Self { result, sums: Vec::new() }
    }
}

/// Calls `add` with each row in which no argument is NULL.
fn for_present_rows(values: &[ArrayRef], add: impl FnMut(usize)) {
    let nulls =
        values.iter().fold(None, |all, array| NullBuffer::union(all.as_ref(), array.nulls()));
    match nulls {
        Some(nulls) => nulls.valid_indices().for_each(add),
        None => (0..values[0].len()).for_each(add),
    }
}

impl GroupsAccumulator for FloatSums {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        if values[0].data_type() == &DataType::Binary {
            return self.merge_batch(values, groups, total);
        }
        self.sums.resize(total, None);
        let weights = values[0].as_primitive_opt::<Int64Type>();
        let factors =
            values.iter().filter_map(|array| array.as_primitive_opt::<Float64Type>()).collect_vec();
        let (x, y) = (factors[0], factors.get(1));
        let is_plain = values.iter().all(|array| array.null_count() == 0)
            && weights.is_none_or(|weights| weights.values().iter().all(|weight| *weight == 1));
        if is_plain
            && ExactSum::add_all(&mut self.sums, groups, x.values(), y.map(|y| &y.values()[..]))
        {
            return Ok(());
        }
        for_present_rows(values, |row| {
            if row % READ_AHEAD == 0 && total > groups.len() {
                ExactSum::read_ahead(&self.sums, &groups[row..groups.len().min(row + READ_AHEAD)]);
            }
            let sum = self.sums[groups[row]].get_or_insert_default();
            let times = weights.map_or(1, |weights| weights.value(row));
            match y {
                Some(y) => sum.add_product(x.value(row), y.value(row), times),
                None => sum.add(x.value(row), times),
            }
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.sums.resize(total, None);
        for (bytes, &group) in states[0].as_binary::<i32>().iter().zip(groups) {
            if let Some(bytes) = bytes {
                let added = self.sums[group].get_or_insert_default().add_written(bytes);
                added.ok_or_else(|| {
                    exec_datafusion_err!("the stored state of a sum is cut short")
                })?;
            }
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let sums = emit.take_needed(&mut self.sums);
        let mut bytes = Vec::new();
        let lengths = sums.iter().map(|sum| {
            let start = bytes.len();
            sum.iter().for_each(|sum| sum.write(&mut bytes));
            bytes.len() - start
        });
        let offsets = OffsetBuffer::from_lengths(lengths);
        let nulls = sums.iter().map(Option::is_some).collect();
        Ok(vec![Arc::new(BinaryArray::try_new(offsets, bytes.into(), Some(nulls))?)])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        if self.result == DataType::Binary {
            return Ok(self.state(emit)?.remove(0));
        }
        let sums = emit.take_needed(&mut self.sums);
        Ok(Arc::new(
            sums.iter().map(|sum| sum.as_ref().map(ExactSum::value)).collect::<Float64Array>(),
        ))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        each_alone(Self::new(self.result.clone()), values)
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<Option<ExactSum>>()
    }
}

/// The state of a group for each row.
pub(crate) fn each_alone(
    mut empty: impl GroupsAccumulator,
    values: &[ArrayRef],
) -> Result<Vec<ArrayRef>> {
    let rows = values[0].len();
    empty.update_batch(values, &(0..rows).collect_vec(), None, rows)?;
    empty.state(EmitTo::All)
}

/// The variance of one argument, or the covariance of two. Its state is the number of rows, Σx, Σy
/// and Σxy, of which a variance leaves Σy NULL.
#[derive(Clone)]
pub(crate) struct Covariances {
    of: Of,
    rows: Vec<i64>,
    sums: [FloatSums; 3],
}

impl Covariances {
    pub(crate) fn new(of: Of) -> Self {
        Self {
            of,
            rows: Vec::new(),
            sums: std::array::from_fn(|_| FloatSums::new(DataType::Binary)),
        }
    }
}

impl GroupsAccumulator for Covariances {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.rows.resize(total, 0);
        self.sums.iter_mut().for_each(|sums| sums.sums.resize(total, None));
        let [of_x, of_y, of_xy] = self.sums.each_mut().map(|sums| &mut sums.sums);
        let x = values[0].as_primitive::<Float64Type>();
        let y = values.get(1).map(|y| y.as_primitive::<Float64Type>());
        for_present_rows(values, |row| {
            let (group, x, y) = (groups[row], x.value(row), y.map(|y| y.value(row)));
            self.rows[group] += 1;
            of_x[group].get_or_insert_default().add(x, 1);
            of_xy[group].get_or_insert_default().add_product(x, y.unwrap_or(x), 1);
            y.into_iter().for_each(|y| of_y[group].get_or_insert_default().add(y, 1));
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.rows.resize(total, 0);
        for (rows, &group) in states[0].as_primitive::<Int64Type>().iter().zip(groups) {
            self.rows[group] += rows.unwrap_or(0);
        }
        self.sums
            .iter_mut()
            .zip(states[1..].chunks(1))
            .try_for_each(|(sums, state)| sums.merge_batch(state, groups, total))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let mut state: Vec<ArrayRef> =
            vec![Arc::new(Int64Array::from(emit.take_needed(&mut self.rows)))];
        for sums in &mut self.sums {
            state.extend(sums.state(emit)?);
        }
        Ok(state)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let rows = emit.take_needed(&mut self.rows);
        let [x, y, xy] = self.sums.each_mut().map(|sums| emit.take_needed(&mut sums.sums));
        let each = rows.into_iter().enumerate().map(|(group, rows)| {
            let x = x[group].as_ref()?;
            ExactSum::covariance(
                self.of,
                rows as u64,
                x,
                y[group].as_ref().unwrap_or(x),
                xy[group].as_ref()?,
            )
        });
        Ok(Arc::new(each.collect::<Float64Array>()))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        each_alone(Self::new(self.of), values)
    }

    fn size(&self) -> usize {
        self.rows.capacity() * size_of::<i64>()
            + self.sums.iter().map(FloatSums::size).sum::<usize>()
    }
}
