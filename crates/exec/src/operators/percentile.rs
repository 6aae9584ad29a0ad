//! Exact percentiles, of values that may each count several times.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use atoll_scalar::list_type;
use datafusion_common::Result;
use datafusion_expr::{EmitTo, GroupsAccumulator};
use itertools::Itertools;

use super::float_sums::each_alone;

/// Its arguments are the values and perhaps their counts. Its state is an array of each.
#[derive(Clone)]
pub(crate) struct Percentiles {
    fraction: f64,
    /// The values of all groups, as they came.
    entries: Vec<Entry>,
    groups: usize,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    group: usize,
    value: f64,
    count: i64,
}

impl Percentiles {
    pub(crate) fn new(fraction: f64) -> Self {
        Self { fraction, entries: Vec::new(), groups: 0 }
    }

    pub(crate) fn state_types() -> Vec<DataType> {
        vec![list_type(DataType::Float64), list_type(DataType::Int64)]
    }

    /// The entries of the groups to emit, one group after another, and how many each has.
    fn take(&mut self, emit: EmitTo) -> (Vec<Entry>, Vec<usize>) {
        let groups = if let EmitTo::First(groups) = emit { groups } else { self.groups };
        let taken = self.entries.extract_if(.., |entry| entry.group < groups).collect_vec();
        self.entries.iter_mut().for_each(|entry| entry.group -= groups);
        self.entries.shrink_to_fit();
        self.groups -= groups;

        let mut lengths = vec![0; groups];
        taken.iter().for_each(|entry| lengths[entry.group] += 1);
        let mut next = lengths
            .iter()
            .scan(0, |start, length| Some(std::mem::replace(start, *start + length)))
            .collect_vec();
        let mut ordered = vec![Entry::default(); taken.len()];
        for entry in taken {
            ordered[next[entry.group]] = entry;
            next[entry.group] += 1;
        }
        (ordered, lengths)
    }
}

fn percentile(entries: &mut [Entry], fraction: f64) -> Option<f64> {
    let last = entries.iter().map(|entry| entry.count).sum::<i64>() - 1;
    let position = (last >= 0).then_some(last as f64 * fraction)?;
    let [below, above] =
        [position.floor(), position.ceil()].map(|rank| nth(entries, last.min(rank as i64)));
    Some(if below == above {
        below
    } else {
        (position.ceil() - position) * below + (position - position.floor()) * above
    })
}

/// The value of this rank from 0, by halving.
fn nth(mut entries: &mut [Entry], mut rank: i64) -> f64 {
    loop {
        let middle = entries.len() / 2;
        let (lower, pivot, higher) =
            entries.select_nth_unstable_by(middle, |a, b| a.value.total_cmp(&b.value));
        let before: i64 = lower.iter().map(|entry| entry.count).sum();
        if rank < before {
            entries = lower;
        } else if rank < before + pivot.count {
            return pivot.value;
        } else {
            (entries, rank) = (higher, rank - before - pivot.count);
        }
    }
}

impl GroupsAccumulator for Percentiles {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.groups = total;
        let counts = args.get(1).map(|counts| counts.as_primitive::<Int64Type>());
        for (row, (value, &group)) in
            args[0].as_primitive::<Float64Type>().iter().zip(groups).enumerate()
        {
            let count =
                counts.map_or(1, |counts| if counts.is_valid(row) { counts.value(row) } else { 0 });
            self.entries.extend(value.filter(|_| count > 0).map(|value| Entry {
                group,
                value,
                count,
            }));
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.groups = total;
        let (values, counts) = (states[0].as_list::<i32>(), states[1].as_list::<i32>());
        let all_values = values.values().as_primitive::<Float64Type>();
        let all_counts = counts.values().as_primitive::<Int64Type>();
        for (row, &group) in groups.iter().enumerate().filter(|(row, _)| values.is_valid(*row)) {
            let places = |lists: &ListArray| {
                lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize
            };
            let pairs = all_values.values()[places(values)]
                .iter()
                .zip(&all_counts.values()[places(counts)]);
            self.entries.extend(pairs.map(|(&value, &count)| Entry { group, value, count }));
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let (entries, lengths) = self.take(emit);
        let offsets = OffsetBuffer::from_lengths(lengths);
        let lists = |items: ArrayRef| -> Result<ArrayRef> {
            let element = Field::new("element", items.data_type().clone(), true);
            Ok(Arc::new(ListArray::try_new(element.into(), offsets.clone(), items, None)?))
        };
        Ok(vec![
            lists(Arc::new(Float64Array::from_iter_values(
                entries.iter().map(|entry| entry.value),
            )))?,
            lists(Arc::new(Int64Array::from_iter_values(entries.iter().map(|entry| entry.count))))?,
        ])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let (mut entries, lengths) = self.take(emit);
        let mut rest = entries.as_mut_slice();
        let each = lengths
            .into_iter()
            .map(|length| percentile(rest.split_off_mut(..length)?, self.fraction));
        Ok(Arc::new(each.collect::<Float64Array>()))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        each_alone(Self::new(self.fraction), values)
    }

    fn size(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }
}
