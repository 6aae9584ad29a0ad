//! Adds many floats of about one magnitude to a few sums.
//!
//! In units of the least of their exponents, such floats are integers that a batch can add up in
//! 128 bits. Each sum then takes just that total, which is several times faster than taking each
//! term.

use super::{ExactSum, SIGNIFICAND_BITS, parts};

/// A term has 53 bits and a sign, and is shifted by up to this many. That leaves room for
/// [`MOST_ROWS`] of them.
const WIDEST_SPREAD: i32 = 56;
const MOST_ROWS: usize = 1 << 16;

impl ExactSum {
    /// Adds each `x`, or its product with `y`, to the sum of its group. Returns false, having added
    /// nothing, unless these values lend themselves to it.
    pub fn add_all(
        sums: &mut [Option<Self>],
        groups: &[usize],
        x: &[f64],
        y: Option<&[f64]>,
    ) -> bool {
        if groups.len() > MOST_ROWS || groups.len() < 4 * sums.len() {
            return false;
        }
        let Some(((least_x, spread_x), (least_y, spread_y))) =
            exponents(x).zip(y.map_or(Some((0, 0)), exponents))
        else {
            return false;
        };
        if spread_x + spread_y > WIDEST_SPREAD {
            return false;
        }
        let least = least_x + least_y;
        // The exponent of a zero may lie anywhere.
        let scale = |exponent: i32| i128::from(1i64 << ((exponent - least) & 63));

        // The low and the high halves of the products, and whether there are any.
        let mut totals = vec![(0i128, 0i128, false); sums.len()];
        match y {
            None => {
                for (&group, &x) in groups.iter().zip(x) {
                    let ((units, exponent), (low, _, has_rows)) = (parts(x), &mut totals[group]);
                    *low += i128::from(units) * scale(exponent);
                    *has_rows = true;
                }
            }
            Some(y) => {
                for ((&group, &x), &y) in groups.iter().zip(x).zip(y) {
                    let ((x, x_exponent), (y, y_exponent)) = (parts(x), parts(y));
                    let product = i128::from(x) * i128::from(y);
                    let (scale, (low, high, has_rows)) =
                        (scale(x_exponent + y_exponent), &mut totals[group]);
                    *low += i128::from(product as i64 & ((1 << SIGNIFICAND_BITS) - 1)) * scale;
                    *high += i128::from((product >> SIGNIFICAND_BITS) as i64) * scale;
                    *has_rows = true;
                }
            }
        }
        for (sum, (low, high, _)) in sums.iter_mut().zip(totals).filter(|(_, total)| total.2) {
            let sum = sum.get_or_insert_default();
            sum.add_wide(low, least);
            sum.add_wide(high, least + SIGNIFICAND_BITS);
        }
        true
    }

    /// Reads the sums of these groups. Among a million, adding to one waits for memory, and reading
    /// ahead lets the processor wait for many at once.
    pub fn read_ahead(sums: &[Option<Self>], groups: &[usize]) {
        let ends = |sum: &Self| Some(sum.limbs.first()? ^ sum.limbs.last()?);
        let all = groups.iter().filter_map(|&group| ends(sums[group].as_ref()?));
        std::hint::black_box(all.fold(0, |all, bits| all ^ bits));
    }

    fn add_wide(&mut self, units: i128, exponent: i32) {
        const PIECE_BITS: i32 = 43;
        let piece = |number: i32| (units >> (number * PIECE_BITS)) as i64;
        for number in 0..2 {
            self.add_units(
                piece(number) & ((1 << PIECE_BITS) - 1),
                exponent + number * PIECE_BITS,
                1,
            );
        }
        self.add_units(piece(2), exponent + 2 * PIECE_BITS, 1);
    }
}

/// The least exponent of the values that are not zero, and how far above it the greatest is. None
/// unless all are finite.
fn exponents(values: &[f64]) -> Option<(i32, i32)> {
    /// Side by side, so that they compile to vector instructions.
    const LANES: usize = 4;
    let (mut least, mut greatest, mut zeros) = ([f64::MAX; LANES], [0.0; LANES], [0.0; LANES]);
    let (chunks, rest) = values.as_chunks::<LANES>();
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
    let mut note = |chunk: &[f64; LANES]| {
        for (lane, value) in chunk.iter().enumerate() {
            let size = value.abs();
            let unless_zero = if size == 0.0 { f64::MAX } else { size };
            least[lane] = if unless_zero < least[lane] { unless_zero } else { least[lane] };
            greatest[lane] = if size > greatest[lane] { size } else { greatest[lane] };
            // Only a value that is not finite makes this NaN.
            zeros[lane] += size * 0.0;
        }
    };
    chunks.iter().for_each(&mut note);
    note(&last);
    let greatest = greatest.into_iter().fold(0.0, f64::max);
    let least = parts(least.into_iter().fold(greatest, f64::min)).1;
    (zeros == [0.0; LANES]).then(|| (least, parts(greatest).1 - least))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_batch_adds_what_its_terms_would() {
        let mut random = StdRng::seed_from_u64(1);
        let mut taken = 0;
        for _ in 0..500 {
            let mut floats = || {
                let (least, spread) = (random.random_range(0..2000), random.random_range(1..48));
                let float = |_| {
                    let exponent: u64 = least + random.random_range(0..spread);
                    let bits = random.random::<u64>() & !(0x7FF << 52) | exponent << 52;
                    if random.random_bool(0.1) { 0.0 } else { f64::from_bits(bits) }
                };
                (0..200).map(float).collect::<Vec<_>>()
            };
            let (x, y) = (floats(), floats());
            let groups: Vec<_> = (0..200).map(|_| random.random_range(0..3)).collect();
            for y in [None, Some(y.as_slice())] {
                let (mut at_once, mut singly) = (vec![None; 4], vec![None::<ExactSum>; 4]);
                if !ExactSum::add_all(&mut at_once, &groups, &x, y) {
                    continue;
                }
                taken += 1;
                for (row, &group) in groups.iter().enumerate() {
                    singly[group].get_or_insert_default().add_product(
                        x[row],
                        y.map_or(1.0, |y| y[row]),
                        1,
                    );
                }
                let written = |sums: Vec<Option<ExactSum>>| -> Vec<_> {
                    sums.iter().map(|sum| sum.as_ref().map(super::super::tests::bytes)).collect()
                };
                assert_eq!(written(at_once), written(singly));
            }
        }
        assert!(taken > 700, "{taken}");
    }
}
