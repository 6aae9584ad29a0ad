//! The few least or greatest values of each group, with their counts: the state of a MIN or a MAX
//! that must survive the loss of its extreme.
//! [`AggregateFunction::Least`](atoll_ir::AggregateFunction) says what it holds.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, StructArray, UInt32Array,
    new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{DataType, FieldRef, Fields, Float64Type, Int64Type};
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use datafusion_expr::{EmitTo, GroupsAccumulator};
use itertools::Itertools;

use super::float_sums::each_alone;

/// A group is read again only once it has lost all rows of this many different values, and gained
/// none among them.
const VALUES_KEPT: usize = 64;

#[derive(Clone)]
pub(crate) struct RunnersUp {
    element: FieldRef,
    fields: Fields,
    is_descending: bool,
    /// To bytes that sort the extreme first.
    converter: Arc<RowConverter>,
    groups: Vec<Group>,
}

#[derive(Clone, Default)]
struct Group {
    entries: Vec<Entry>,
    /// Whether there may be values past the last entry. That one then stays, whatever its count.
    is_cut: bool,
}

#[derive(Clone)]
struct Entry {
    key: Box<[u8]>,
    /// See [`RunnersUp::rough_ranks`].
    rank: f64,
    count: i64,
}

impl Group {
    fn add(&mut self, key: &[u8], rank: f64, count: i64) {
        match self.entries.binary_search_by(|entry| (*entry.key).cmp(key)) {
            Ok(at) => self.entries[at].count += count,
            Err(at) if self.is_cut && at == self.entries.len() => {}
            Err(at) => self.entries.insert(at, Entry { key: key.into(), rank, count }),
        }
    }

    /// Forgets all that lies past `key`.
    fn cut_after(&mut self, key: &[u8]) {
        self.entries.truncate(self.entries.partition_point(|entry| *entry.key <= *key));
        self.is_cut = true;
    }

    /// Drops the values that have gone, and those past the most that are kept.
    fn trim(&mut self) {
        let edge = self.entries.pop_if(|_| self.is_cut);
        self.entries.retain(|entry| entry.count != 0);
        self.entries.extend(edge);
        self.is_cut |= self.entries.len() > VALUES_KEPT;
        self.entries.truncate(VALUES_KEPT);
    }
}

impl RunnersUp {
    pub(crate) fn new(result: &DataType, options: SortOptions) -> Result<Self> {
        let DataType::List(element) = result else {
            return internal_err!("runners-up are an array");
        };
        let DataType::Struct(fields) = element.data_type() else {
            return internal_err!("runners-up are structs");
        };
        let converter = RowConverter::new(vec![SortField::new_with_options(
            fields[0].data_type().clone(),
            options,
        )])?;
        Ok(Self {
            element: element.clone(),
            fields: fields.clone(),
            is_descending: options.descending,
            converter: converter.into(),
            groups: Vec::new(),
        })
    }

    /// A number for each value that is greater only where the value is further from the extreme. It
    /// rules most rows out before they are converted. NaN tells nothing.
    fn rough_ranks(&self, values: &ArrayRef) -> Result<Vec<f64>> {
        let numbers = match values.data_type() {
            DataType::Date32 | DataType::Timestamp(..) => cast(values, &DataType::Int64)?,
            numeric if numeric.is_numeric() => values.clone(),
            _ => return Ok(vec![f64::NAN; values.len()]),
        };
        let sign = if self.is_descending { -1.0 } else { 1.0 };
        Ok(cast(&numbers, &DataType::Float64)?
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .map(|number| sign * number)
            .collect())
    }
}

impl GroupsAccumulator for RunnersUp {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        let [weights, values] = args else { return self.merge_batch(args, groups, total) };
        self.groups.resize(total, Group::default());
        let (weights, ranks) = (weights.as_primitive::<Int64Type>(), self.rough_ranks(values)?);
        let is_past_the_edge = |row: usize| {
            let group = &self.groups[groups[row]];
            group.is_cut && group.entries.last().is_some_and(|edge| ranks[row] > edge.rank)
        };
        let rows = (0..groups.len()).filter(|&row| !is_past_the_edge(row) && values.is_valid(row));
        let rows = UInt32Array::from_iter_values(rows.map(|row| row as u32).collect_vec());
        let keys = self.converter.convert_columns(&[take(values, &rows, None)?])?;
        for (key, &row) in keys.iter().zip(rows.values()) {
            let (row, group) = (row as usize, &mut self.groups[groups[row as usize]]);
            group.add(key.data(), ranks[row], weights.value(row));
            if group.entries.len() > VALUES_KEPT {
                group.trim();
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.groups.resize(total, Group::default());
        let lists = states[0].as_list::<i32>();
        let [values, counts] = lists.values().as_struct().columns() else {
            return internal_err!("runners-up are pairs");
        };
        let (counts, ranks) = (counts.as_primitive::<Int64Type>(), self.rough_ranks(values)?);
        let keys = self.converter.convert_columns(std::slice::from_ref(values))?;
        for (row, (&start, &end)) in lists.offsets().iter().tuple_windows().enumerate() {
            if lists.is_null(row) || start == end {
                continue;
            }
            let group = &mut self.groups[groups[row]];
            let is_cut = values.is_null(end as usize - 1);
            let listed = start as usize..end as usize - usize::from(is_cut);
            listed
                .clone()
                .for_each(|at| group.add(keys.row(at).data(), ranks[at], counts.value(at)));
            if let Some(edge) = listed.last().filter(|_| is_cut) {
                group.cut_after(keys.row(edge).data());
            }
            group.trim();
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let mut groups = emit.take_needed(&mut self.groups);
        groups.iter_mut().for_each(Group::trim);
        let null =
            self.converter.convert_columns(&[new_null_array(self.fields[0].data_type(), 1)])?;
        let parser = self.converter.parser();
        let (keys, counts): (Vec<_>, Vec<_>) = groups
            .iter()
            .flat_map(|group| {
                let entries =
                    group.entries.iter().map(|entry| (parser.parse(&entry.key), entry.count));
                entries.chain(group.is_cut.then(|| (null.row(0), 0)))
            })
            .unzip();
        let values = self.converter.convert_rows(keys)?.remove(0);
        let pairs = StructArray::try_new(
            self.fields.clone(),
            vec![values, Arc::new(Int64Array::from(counts))],
            None,
        )?;
        let lengths = groups.iter().map(|group| group.entries.len() + usize::from(group.is_cut));
        Ok(Arc::new(ListArray::try_new(
            self.element.clone(),
            OffsetBuffer::from_lengths(lengths),
            Arc::new(pairs),
            None,
        )?))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (element, fields, converter) =
            (self.element.clone(), self.fields.clone(), self.converter.clone());
        each_alone(Self { element, fields, converter, groups: Vec::new(), ..*self }, values)
    }

    fn size(&self) -> usize {
        // Counting entries would visit every group, and groups are large where this is used.
        self.groups.len() * VALUES_KEPT * 2 * size_of::<Entry>()
    }
}
