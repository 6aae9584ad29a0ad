//! Variance and covariance, from exact sums.
//!
//!     covar_pop(x, y) = (n·Σxy − Σx·Σy) / n²        var_pop(x) = covar_pop(x, x)
//!
//! In floats that difference cancels to noise, and a running mean depends on the order of the rows.
//! But every float is an integer times a power of two, so here the sums are integers, and only the
//! quotient is rounded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Float64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, i256};
use datafusion_common::{Result, internal_datafusion_err};
use datafusion_expr::{EmitTo, GroupsAccumulator};
use itertools::Itertools;
use num_bigint::BigInt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Of {
    Population,
    Sample,
}

/// The variance of one argument, or the covariance of two. Its state is one binary column.
#[derive(Clone)]
pub(crate) struct Covariances {
    of: Of,
    groups: Vec<Moments>,
}

#[derive(Clone, Default)]
struct Moments {
    rows: u64,
    /// Whether a value was NaN or infinite, which makes the result NaN.
    is_undefined: bool,
    x: ExactSum,
    /// None for a variance.
    y: Option<ExactSum>,
    xy: ExactSum,
}

/// `units · 256^place`
#[derive(Clone, Copy)]
struct Term {
    units: i128,
    place: i32,
}

/// The terms' units, added up for each place from the `lowest` on. Nothing is carried until the
/// total is read.
#[derive(Clone, Default)]
struct ExactSum {
    lowest: i32,
    units: Vec<i256>,
}

impl Term {
    /// A finite float has at most 60 bits of units, so the product of two fits as well.
    fn of(float: f64) -> Self {
        let (biased, fraction) =
            ((float.to_bits() >> 52 & 0x7FF) as i32, float.to_bits() & ((1 << 52) - 1));
        let (mantissa, exponent) =
            if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
        let units = (mantissa << exponent.rem_euclid(8)).cast_signed();
        Self {
            units: if float < 0.0 { -units } else { units }.into(),
            place: exponent.div_euclid(8),
        }
    }

    fn times(self, other: Self) -> Self {
        Self { units: self.units * other.units, place: self.place + other.place }
    }
}

impl ExactSum {
    fn add(&mut self, term: Term) {
        if term.units != 0 {
            self.add_at(term.place, i256::from_i128(term.units));
        }
    }

    #[inline]
    fn add_at(&mut self, place: i32, units: i256) {
        if !(self.lowest..self.lowest + self.units.len() as i32).contains(&place) {
            self.extend_to(place);
        }
        let sum = &mut self.units[(place - self.lowest) as usize];
        *sum = sum.wrapping_add(units);
    }

    #[cold]
    fn extend_to(&mut self, place: i32) {
        let lowest = if self.units.is_empty() { place } else { self.lowest.min(place) };
        if !self.units.is_empty() {
            self.units.splice(..0, (lowest..self.lowest).map(|_| i256::ZERO));
        }
        self.units.resize(self.units.len().max((place - lowest) as usize + 1), i256::ZERO);
        self.lowest = lowest;
    }

    /// In units of the lowest place.
    fn total(&self) -> BigInt {
        let horner = |high: BigInt, units: &i256| {
            (high << 8) + BigInt::from_signed_bytes_le(&units.to_le_bytes())
        };
        self.units.iter().rev().fold(BigInt::ZERO, horner)
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend([self.lowest, self.units.len() as i32].into_iter().flat_map(i32::to_le_bytes));
        bytes.extend(self.units.iter().flat_map(|units| units.to_le_bytes()));
    }

    fn add_written(&mut self, bytes: &mut &[u8]) -> Option<()> {
        let (lowest, places) = (i32::from_le_bytes(next(bytes)?), i32::from_le_bytes(next(bytes)?));
        (lowest..lowest + places)
            .try_for_each(|place| next(bytes).map(|it| self.add_at(place, i256::from_le_bytes(it))))
    }
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

impl Moments {
    #[inline]
    fn add(&mut self, x: f64, y: Option<f64>) {
        self.rows += 1;
        if !(x.is_finite() && y.is_none_or(f64::is_finite)) {
            self.is_undefined = true;
            return;
        }
        let (x, y) = (Term::of(x), y.map(Term::of));
        self.x.add(x);
        self.xy.add(x.times(y.unwrap_or(x)));
        if let Some(y) = y {
            self.y.get_or_insert_default().add(y);
        }
    }

    fn covariance(&self, of: Of) -> Option<f64> {
        let freedom =
            self.rows.checked_sub(u64::from(of == Of::Sample)).filter(|freedom| *freedom > 0)?;
        if self.is_undefined {
            return Some(f64::NAN);
        }
        let y = self.y.as_ref().unwrap_or(&self.x);
        let lowest = self.xy.lowest.min(self.x.lowest + y.lowest);
        let aligned = |units: BigInt, place: i32| units << (8 * (place - lowest));
        let difference = aligned(self.xy.total() * self.rows, self.xy.lowest)
            - aligned(self.x.total() * y.total(), self.x.lowest + y.lowest);
        Some(quotient(difference, 8 * lowest, BigInt::from(self.rows) * freedom))
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&self.rows.to_le_bytes()[..], &[self.is_undefined.into()]].concat();
        [&self.x, &self.xy].into_iter().chain(&self.y).for_each(|sum| sum.write(&mut bytes));
        bytes
    }

    fn add_written(&mut self, mut bytes: &[u8]) -> Option<()> {
        self.rows += u64::from_le_bytes(next(&mut bytes)?);
        self.is_undefined |= next(&mut bytes)? == [1];
        self.x.add_written(&mut bytes)?;
        self.xy.add_written(&mut bytes)?;
        if bytes.is_empty() {
            Some(())
        } else {
            self.y.get_or_insert_default().add_written(&mut bytes)
        }
    }
}

/// `dividend · 2^exponent / divisor`, as a float.
fn quotient(dividend: BigInt, exponent: i32, divisor: BigInt) -> f64 {
    /// Far more bits than a float keeps, and fewer than an `i128` has.
    const PRECISION: i32 = 120;
    if dividend == BigInt::ZERO {
        return 0.0;
    }
    let shift = PRECISION + divisor.bits() as i32 - dividend.bits() as i32;
    let units = (dividend << shift.max(0)) / (divisor << (-shift).max(0));
    let near_one =
        i128::try_from(units).map_or(f64::NAN, |units| units as f64) / 2f64.powi(PRECISION);
    // In two steps, since the power of two may be out of a float's range where the result is not.
    let exponent = exponent - shift + PRECISION;
    near_one * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

impl Covariances {
    pub(crate) fn new(of: Of) -> Self {
        Self { of, groups: Vec::new() }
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
        self.groups.resize(total, Moments::default());
        let (x, y) = (
            values[0].as_primitive::<Float64Type>(),
            values.get(1).map(|y| y.as_primitive::<Float64Type>()),
        );
        let add = |row: usize| self.groups[groups[row]].add(x.value(row), y.map(|y| y.value(row)));
        match NullBuffer::union(x.nulls(), y.and_then(Array::nulls)) {
            Some(nulls) => nulls.valid_indices().for_each(add),
            None => (0..groups.len()).for_each(add),
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.groups.resize(total, Moments::default());
        let mut each = states[0].as_binary::<i32>().iter().zip(groups);
        each.try_for_each(|(bytes, &group)| {
            bytes.map_or(Some(()), |bytes| self.groups[group].add_written(bytes))
        })
        .ok_or_else(|| internal_datafusion_err!("the state of a variance is cut short"))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let groups = emit.take_needed(&mut self.groups);
        Ok(vec![Arc::new(BinaryArray::from_iter_values(groups.iter().map(Moments::to_bytes)))])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let groups = emit.take_needed(&mut self.groups);
        Ok(Arc::new(
            groups.iter().map(|moments| moments.covariance(self.of)).collect::<Float64Array>(),
        ))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        _: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let (mut each_alone, rows) = (Self::new(self.of), values[0].len());
        each_alone.update_batch(values, &(0..rows).collect_vec(), None, rows)?;
        each_alone.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        /// What values within a factor of 65,536 of each other take. Counting them would visit
        /// every group.
        const USUAL_PLACES: usize = 12;
        self.groups.capacity() * size_of::<Moments>()
            + self.groups.len() * USUAL_PLACES * size_of::<i256>()
    }
}
