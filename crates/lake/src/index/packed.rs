//! Integers in few bits each, any one of which can be read without the others.
//!
//! They lie in blocks of 128. A block's header has its least value, and each value is stored as its
//! distance from that, in as many bits as the greatest needs:
//!
//! ```text
//! count: u64 | a header for each block | the blocks' bits | 8 spare bytes
//! header = least: i64 | start of its bits, in units of 16 bytes: u32 | width: u32
//! ```

use itertools::Itertools;

const BLOCK: usize = 128;
const HEADER_BYTES: usize = 16;

/// A value of up to this many bits lies within 8 bytes, wherever in a byte it starts.
const WIDEST_UNALIGNED: u32 = 56;

pub(super) fn pack(values: &[i64]) -> Vec<u8> {
    let mut headers = (values.len() as u64).to_le_bytes().to_vec();
    let mut bits = Vec::new();
    for block in values.chunks(BLOCK) {
        let (least, greatest) = block
            .iter()
            .fold((i64::MAX, i64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        let width = match u64::BITS - greatest.abs_diff(least).leading_zeros() {
            narrow @ ..=WIDEST_UNALIGNED => narrow,
            _ => u64::BITS,
        };
        headers.extend(least.to_le_bytes());
        headers.extend(((bits.len() / 16) as u32).to_le_bytes());
        headers.extend(width.to_le_bytes());

        let end = bits.len() + BLOCK * width as usize / 8;
        let (mut pending, mut filled) = (0u128, 0);
        for value in block {
            pending |= u128::from(value.abs_diff(least)) << filled;
            filled += width;
            if filled >= u64::BITS {
                bits.extend((pending as u64).to_le_bytes());
                (pending, filled) = (pending >> u64::BITS, filled - u64::BITS);
            }
        }
        bits.extend((pending as u64).to_le_bytes());
        bits.resize(end, 0);
    }
    headers.extend(bits);
    headers.extend([0; 8]);
    headers
}

#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    count: usize,
    headers: &'a [[u8; HEADER_BYTES]],
    bits: &'a [u8],
}

#[derive(Clone, Copy)]
struct Block {
    least: i64,
    first_bit: usize,
    width: u32,
}

impl<'a> Packed<'a> {
    /// None if the bytes are too few to be what [`pack`] wrote.
    pub(super) fn new(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let count = usize::try_from(u64::from_le_bytes(*count)).ok()?;
        let (headers, bits) =
            rest.split_at_checked(count.div_ceil(BLOCK).checked_mul(HEADER_BYTES)?)?;
        Some(Self { count, headers: headers.as_chunks().0, bits })
    }

    pub(super) fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn get(&self, at: usize) -> i64 {
        self.value(self.block(at / BLOCK), at % BLOCK)
    }

    /// The values at these places. Headers are read in a pass of their own, so that the processor
    /// can wait for many cache misses at once.
    pub(super) fn take(&self, places: &[u32]) -> Vec<i64> {
        let blocks = places.iter().map(|&at| self.block(at as usize / BLOCK)).collect_vec();
        blocks
            .into_iter()
            .zip(places)
            .map(|(block, &at)| self.value(block, at as usize % BLOCK))
            .collect()
    }

    /// In sorted values, the first place from `from` on whose value is at least `wanted`.
    pub(super) fn seek(&self, from: usize, wanted: i64) -> usize {
        let starts_below = |header: &[u8; HEADER_BYTES]| Block::of(header).least < wanted;
        let later = self.headers.get(from / BLOCK + 1..).unwrap_or_default();
        // The next key is usually near the last one, so the search widens from there.
        let mut reach = 1;
        while later.get(reach).is_some_and(starts_below) {
            reach *= 2;
        }
        let number = from / BLOCK + later[..reach.min(later.len())].partition_point(starts_below);

        let block = self.block(number);
        let (mut low, mut high) = (from.max(number * BLOCK), self.count.min((number + 1) * BLOCK));
        while low < high {
            let middle = (low + high) / 2;
            if self.value(block, middle % BLOCK) < wanted {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    #[inline]
    fn block(&self, number: usize) -> Block {
        Block::of(self.headers.get(number).unwrap_or(&[0; HEADER_BYTES]))
    }

    #[inline]
    fn value(&self, block: Block, at: usize) -> i64 {
        let bit = block.first_bit + at * block.width as usize;
        let bytes = self.bits.get(bit / 8..).and_then(<[u8]>::first_chunk);
        let word = bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes)) >> (bit % 8);
        let mask = u64::MAX.unbounded_shr(u64::BITS.saturating_sub(block.width));
        block.least.wrapping_add_unsigned(word & mask)
    }
}

impl Block {
    #[inline]
    fn of(header: &[u8; HEADER_BYTES]) -> Self {
        let header = u128::from_le_bytes(*header);
        Self {
            least: header as i64,
            first_bit: (header >> 64) as u32 as usize * 128,
            width: (header >> 96) as u32,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn values_of_every_width_are_read_back_and_found() {
        let mut random = StdRng::seed_from_u64(1);
        for shift in 0..64 {
            let count = random.random_range(0..1000);
            let mut values = (0..count).map(|_| random.random::<i64>() >> shift).collect_vec();
            let places = (0..count).collect_vec();
            assert_eq!(Packed::new(&pack(&values)).unwrap().take(&places), values);

            values.sort_unstable();
            let bytes = pack(&values);
            let packed = Packed::new(&bytes).unwrap();
            for _ in 0..200 {
                let wanted = random.random::<i64>() >> shift;
                let expected = values.partition_point(|&value| value < wanted);
                assert_eq!(packed.seek(random.random_range(0..=expected), wanted), expected);
            }
        }
    }
}
