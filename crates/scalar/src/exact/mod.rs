//! Sums of floats, and of their products, without rounding.
//!
//! Every float is an integer times a power of two, so such a sum is one too. It does not depend on
//! the order of its terms, and a term can be taken out again. Only what is read from it is rounded,
//! once.
//!
//! [`ExactSum::write`] is a stored format, in which equal sums have equal bytes:
//!
//! ```text
//! 1 if any term is not finite, else 0: u8
//! if so, how many are NaN, +∞ and −∞: 3 × i64
//! unless the finite terms come to 0, their sum: exponent: i16, then an odd signed integer
//! ```
//!
//! All numbers are little-endian.

mod batch;

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

/// The distance in bits from one limb to the next. A limb has 128, which leaves room to add a term
/// anywhere between two without carrying.
const LIMB_BITS: i32 = 32;

/// The bits of a float's significand, with the one that is implied.
const SIGNIFICAND_BITS: i32 = 53;

/// The exponent of the least float above zero.
const LEAST_EXPONENT: i32 = -1074;

#[derive(Clone, Debug, Default)]
pub struct ExactSum {
    /// The finite terms come to `Σ limbs[i] · 2^(32 · (lowest + i))`.
    lowest: i32,
    limbs: SmallVec<[i128; 4]>,
    /// How many terms are NaN, +∞ and −∞.
    not_finite: Option<Box<[i64; 3]>>,
}

/// Whether a variance is that of the rows themselves, or is estimated for what they are a sample
/// of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Of {
    Population,
    Sample,
}

/// A finite float as `units · 2^exponent`.
#[inline]
fn parts(float: f64) -> (i64, i32) {
    let biased = (float.to_bits() >> 52 & 0x7FF) as i32;
    let fraction = (float.to_bits() & ((1 << 52) - 1)) as i64;
    let units = if biased == 0 { fraction } else { fraction | 1 << 52 };
    (if float < 0.0 { -units } else { units }, biased.max(1) - 1 + LEAST_EXPONENT)
}

impl ExactSum {
    /// Adds `x`, `times` times. A negative number of times takes it out.
    #[inline]
    pub fn add(&mut self, x: f64, times: i64) {
        if !x.is_finite() {
            return self.count_not_finite(x, times);
        }
        let (units, exponent) = parts(x);
        self.add_units(units, exponent, times);
    }

    #[inline]
    pub fn add_product(&mut self, x: f64, y: f64, times: i64) {
        if !(x.is_finite() && y.is_finite()) {
            return self.count_not_finite(x * y, times);
        }
        let ((x, x_exponent), (y, y_exponent)) = (parts(x), parts(y));
        let (product, exponent) = (i128::from(x) * i128::from(y), x_exponent + y_exponent);
        self.add_units((product & ((1 << SIGNIFICAND_BITS) - 1)) as i64, exponent, times);
        self.add_units((product >> SIGNIFICAND_BITS) as i64, exponent + SIGNIFICAND_BITS, times);
    }

    /// Adds the sum that [`Self::write`] wrote. None if these bytes are no such thing.
    pub fn add_written(&mut self, bytes: &[u8]) -> Option<()> {
        let (&has_counts, mut bytes) = bytes.split_first()?;
        if has_counts != 0 {
            for count in self.not_finite.get_or_insert_default().iter_mut() {
                let (written, rest) = bytes.split_first_chunk()?;
                (*count, bytes) = (count.wrapping_add(i64::from_le_bytes(*written)), rest);
            }
        }
        let Some((exponent, units)) = bytes.split_first_chunk() else {
            return bytes.is_empty().then_some(());
        };
        let mut exponent = i32::from(i16::from_le_bytes(*exponent));
        let mut pieces = units.chunks(4).peekable();
        while let Some(piece) = pieces.next() {
            // Only the last piece has a sign.
            let top = piece[piece.len() - 1];
            let top = if pieces.peek().is_none() { i64::from(top as i8) } else { top.into() };
            let value =
                piece.iter().rev().skip(1).fold(top, |high, &byte| high << 8 | i64::from(byte));
            self.add_units(value, exponent, 1);
            exponent += 32;
        }
        Some(())
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        let counts = self.not_finite.as_ref().filter(|counts| ***counts != [0; 3]);
        bytes.push(counts.is_some().into());
        bytes.extend(
            counts.iter().flat_map(|counts| counts.iter()).flat_map(|count| count.to_le_bytes()),
        );
        let exponent = |zeros: i32| ((self.lowest * LIMB_BITS + zeros) as i16).to_le_bytes();
        match self.small_total() {
            Some(0) => {}
            Some(total) => {
                let odd = total >> total.trailing_zeros();
                let sign_bits = if odd < 0 { odd.leading_ones() } else { odd.leading_zeros() };
                bytes.extend(exponent(total.trailing_zeros() as i32));
                bytes.extend(&odd.to_le_bytes()[..(129 - sign_bits).div_ceil(8) as usize]);
            }
            None => {
                let total = self.total();
                if let Some(zeros) = total.trailing_zeros() {
                    bytes.extend(exponent(zeros as i32));
                    bytes.extend((total >> zeros).to_signed_bytes_le());
                }
            }
        }
    }

    /// The float that is nearest to the sum.
    pub fn value(&self) -> f64 {
        match self.not_finite.as_deref().map_or([false; 3], |counts| counts.map(|count| count != 0))
        {
            [false, false, false] => {}
            [false, true, false] => return f64::INFINITY,
            [false, false, true] => return f64::NEG_INFINITY,
            _ => return f64::NAN,
        }
        let exponent = self.lowest * LIMB_BITS;
        match self.small_total() {
            Some(total) => {
                round(total.unsigned_abs(), exponent).copysign(if total < 0 { -1.0 } else { 1.0 })
            }
            None => quotient(self.total(), exponent, 1.into()),
        }
    }

    /// `(n·Σxy − Σx·Σy) / n²`, or for a sample `/ (n·(n − 1))`. In floats that difference would
    /// cancel to noise. None if there are too few rows.
    pub fn covariance(of: Of, rows: u64, x: &Self, y: &Self, xy: &Self) -> Option<f64> {
        let freedom =
            rows.checked_sub(u64::from(of == Of::Sample)).filter(|freedom| *freedom > 0)?;
        if [x, y].iter().any(|sum| sum.not_finite.as_ref().is_some_and(|counts| **counts != [0; 3]))
        {
            return Some(f64::NAN);
        }
        let lowest = xy.lowest.min(x.lowest + y.lowest);
        let aligned = |units: BigInt, place: i32| units << (LIMB_BITS * (place - lowest));
        let difference = aligned(xy.total() * rows, xy.lowest)
            - aligned(x.total() * y.total(), x.lowest + y.lowest);
        Some(quotient(difference, LIMB_BITS * lowest, BigInt::from(rows) * freedom))
    }

    #[cold]
    fn count_not_finite(&mut self, x: f64, times: i64) {
        let kind = if x.is_nan() {
            0
        } else if x > 0.0 {
            1
        } else {
            2
        };
        let count = &mut self.not_finite.get_or_insert_default()[kind];
        *count = count.wrapping_add(times);
    }

    #[inline]
    fn add_units(&mut self, units: i64, exponent: i32, times: i64) {
        if units == 0 {
            return;
        }
        let place = exponent.div_euclid(LIMB_BITS);
        let shifted = i128::from(units) << exponent.rem_euclid(LIMB_BITS);
        match i32::try_from(times) {
            Ok(times) => self.add_at(place, shifted * i128::from(times)),
            Err(_) => {
                self.add_at(place, shifted * i128::from(times as u32));
                self.add_at(place + 1, shifted * i128::from(times >> LIMB_BITS));
            }
        }
    }

    #[inline]
    fn add_at(&mut self, place: i32, units: i128) {
        let limb = self.limbs.get_mut(place.wrapping_sub(self.lowest) as usize);
        match limb.and_then(|limb| Some((limb.checked_add(units)?, limb))) {
            Some((sum, limb)) => *limb = sum,
            None => self.make_room_and_add(place, units),
        }
    }

    /// The limb is not there yet, or is so full that it must carry.
    #[cold]
    fn make_room_and_add(&mut self, place: i32, units: i128) {
        if self.limbs.is_empty() {
            self.lowest = place;
        }
        while place < self.lowest {
            self.limbs.insert(0, 0);
            self.lowest -= 1;
        }
        let at = (place - self.lowest) as usize;
        self.limbs.resize(self.limbs.len().max(at + 1), 0);
        let held = std::mem::take(&mut self.limbs[at]);
        self.limbs[at] = (held & i128::from(u32::MAX)) + units;
        if held >> LIMB_BITS != 0 {
            self.add_at(place + 1, held >> LIMB_BITS);
        }
    }

    /// In units of the lowest limb.
    fn total(&self) -> BigInt {
        self.limbs.iter().rev().fold(BigInt::ZERO, |high, &limb| (high << LIMB_BITS) + limb)
    }

    fn small_total(&self) -> Option<i128> {
        self.limbs
            .iter()
            .rev()
            .try_fold(0i128, |high, &limb| high.checked_mul(1 << LIMB_BITS)?.checked_add(limb))
    }
}

/// The float nearest to `dividend · 2^exponent / divisor`, for a positive divisor.
fn quotient(dividend: BigInt, exponent: i32, divisor: BigInt) -> f64 {
    /// Far more bits than a float keeps, and fewer than a `u128` has.
    const PRECISION: i32 = 120;
    let sign = if dividend.sign() == Sign::Minus { -1.0 } else { 1.0 };
    let shift = PRECISION + divisor.bits() as i32 - dividend.bits() as i32;
    let dividend = dividend.magnitude() << shift.max(0);
    let divisor = divisor.magnitude() << (-shift).max(0);
    let units = &dividend / &divisor;
    // A remainder shows in the last bit, so that what is just past a tie is not taken for one.
    let is_inexact = &units * divisor != dividend;
    u128::try_from(units).map_or(f64::NAN, |units| {
        round(units | u128::from(is_inexact), exponent - shift).copysign(sign)
    })
}

/// The float nearest to `units · 2^exponent`, and of two the even one.
fn round(units: u128, exponent: i32) -> f64 {
    let bits = (u128::BITS - units.leading_zeros()) as i32;
    let excess = (bits - SIGNIFICAND_BITS).max(LEAST_EXPONENT - exponent).max(0) as u32;
    let mut kept = units.unbounded_shr(excess);
    if excess > 0 && excess <= u128::BITS {
        let (rest, half) = (units - kept.unbounded_shl(excess), 1 << (excess - 1));
        kept += u128::from(rest > half || (rest == half && kept % 2 == 1));
    }
    if kept == 0 {
        return 0.0;
    }
    // In two steps, since the power of two may be out of a float's range where the result is not.
    let exponent = (exponent + excess as i32).min(2 * (f64::MAX_EXP - 1));
    let power = |exponent: i32| f64::from_bits(((exponent + f64::MAX_EXP - 1) as u64) << 52);
    kept as u64 as f64 * power(exponent / 2) * power(exponent - exponent / 2)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    pub(super) fn bytes(sum: &ExactSum) -> Vec<u8> {
        let mut bytes = Vec::new();
        sum.write(&mut bytes);
        bytes
    }

    /// The processor rounds the sum of two floats, and their product, correctly.
    #[test]
    fn rounds_as_the_processor_does_whatever_came_and_went() {
        let mut random = StdRng::seed_from_u64(1);
        for round in 0..20_000 {
            let mut float = || match round % 3 {
                0 => f64::from_bits(random.random()),
                1 => f64::from_bits(random.random::<u64>() & !(0x7FC << 52)),
                _ => random.random_range(-1e6..1e6),
            };
            let [a, b, passing] = [float(), float(), float()];
            let times = random.random::<i64>() >> random.random_range(1..64);
            let (mut sum, mut product, mut copy, mut plain) =
                <(ExactSum, ExactSum, ExactSum, ExactSum)>::default();
            sum.add(a, 1);
            (0..3).for_each(|_| sum.add_product(passing, a, times));
            copy.add_written(&bytes(&sum)).unwrap();
            copy.add(b, 1);
            (0..3).for_each(|_| copy.add_product(passing, a, -times));
            [b, a].into_iter().for_each(|term| plain.add(term, 1));
            product.add_product(a, b, 1);

            assert_eq!(bytes(&copy), bytes(&plain), "{a:e} + {b:e}");
            for (found, expected) in [(copy.value(), a + b), (product.value(), a * b)] {
                assert!(found == expected || (found.is_nan() && expected.is_nan()), "{a:e}, {b:e}");
            }
        }
    }

    #[test]
    fn the_stored_bytes_stay_as_they_are() {
        let mut sum = ExactSum::default();
        assert_eq!(bytes(&sum), [0]);
        sum.add(-0.75, 171);
        assert_eq!(bytes(&sum), [0, 0xFE, 0xFF, 0xFF, 0xFD]);
        sum.add(f64::INFINITY, 2);
        assert_eq!(bytes(&sum)[..10], [1, 0, 0, 0, 0, 0, 0, 0, 0, 2]);
    }
}
