//! The first row of each group in some order, and so the least or the greatest value of any type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StructArray, UInt32Array};
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::Result;
use datafusion_expr::{EmitTo, GroupsAccumulator};

/// Keeps each group's least row in Arrow's row format, whose bytes sort as the rows do.
#[derive(Clone)]
pub(crate) struct Firsts {
    result: DataType,
    extreme: bool,
    converter: Arc<RowConverter>,
    /// Empty for a group without a row.
    rows: Vec<Vec<u8>>,
    bytes: usize,
}

impl Firsts {
    pub(crate) fn new(
        order: &[(DataType, SortOptions)],
        extreme: bool,
        result: DataType,
    ) -> Result<Self> {
        let fields = order
            .iter()
            .map(|(data_type, options)| SortField::new_with_options(data_type.clone(), *options));
        let converter = Arc::new(RowConverter::new(fields.collect())?);
        Ok(Self { result, extreme, converter, rows: Vec::new(), bytes: 0 })
    }

    fn encode(&self, values: &[ArrayRef]) -> Result<BinaryArray> {
        let (offsets, bytes, _) =
            self.converter.convert_columns(values)?.try_into_binary()?.into_parts();
        Ok(BinaryArray::new(offsets, bytes, values[0].logical_nulls().filter(|_| self.extreme)))
    }

    fn take_rows(&mut self, emit: EmitTo) -> Vec<Vec<u8>> {
        let rows = emit.take_needed(&mut self.rows);
        self.bytes -= rows.iter().map(Vec::len).sum::<usize>();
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
                self.bytes -= first.len();
                row.clone_into(first);
                self.bytes += first.len();
            }
        }
        Ok(())
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let rows = self.take_rows(emit);
        Ok(vec![Arc::new(
            rows.iter().map(|row| (!row.is_empty()).then_some(row)).collect::<BinaryArray>(),
        )])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let (rows, parser) = (self.take_rows(emit), self.converter.parser());
        let mut arrays = self
            .converter
            .convert_rows(rows.iter().filter(|row| !row.is_empty()).map(|row| parser.parse(row)))?;
        let present = match &self.result {
            DataType::Struct(fields) if !self.extreme => {
                Arc::new(StructArray::try_new(fields.clone(), arrays, None)?)
            }
            result => cast(&arrays.remove(0), result)?,
        };
        if present.len() == rows.len() {
            return Ok(present);
        }
        let mut numbers = 0..;
        let places: UInt32Array =
            rows.iter().map(|row| if row.is_empty() { None } else { numbers.next() }).collect();
        Ok(take(&present, &places, None)?)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.encode(values)?)])
    }

    fn size(&self) -> usize {
        self.bytes + self.rows.capacity() * size_of::<Vec<u8>>()
    }
}
