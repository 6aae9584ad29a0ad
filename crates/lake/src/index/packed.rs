//! Integers in few bits each, any one of which can be read without the others.
//!
//! They lie in blocks of 1,024. A block's header has its least value, and each value is stored as
//! its distance from that, in as many bits as the greatest needs:
//!
//! ```text
//! count: u64 | a header for each block | the blocks' bits | 8 spare bytes
//! header = least: i64 | start of its bits, in units of 16 bytes: u32 | width: u32
//! ```

use std::io;
use std::ops::Range;

use itertools::Itertools;

use super::file::{Section, damaged};

const BLOCK: usize = 1024;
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

pub(super) struct Packed<'f> {
    count: usize,
    blocks: Vec<Block>,
    section: Section<'f>,
}

#[derive(Clone, Copy)]
struct Block {
    least: i64,
    /// In the section.
    first_byte: usize,
    width: usize,
}

impl<'f> Packed<'f> {
    /// Reads the headers.
    pub(super) fn new(section: Section<'f>) -> io::Result<Self> {
        let count = u32::try_from(word(&section.read(0..8)?)).map_err(|_| damaged())? as usize;
        let bits_start = 8 + count.div_ceil(BLOCK) * HEADER_BYTES;
        let block = |header: &[u8; HEADER_BYTES]| {
            let header = u128::from_le_bytes(*header);
            Block {
                least: header as i64,
                first_byte: bits_start + (header >> 64) as u32 as usize * 16,
                width: ((header >> 96) as usize).min(64),
            }
        };
        let blocks = section.read(8..bits_start)?.as_chunks().0.iter().map(block).collect();
        Ok(Self { count, blocks, section })
    }

    /// None for a section that is not in use.
    pub(super) fn if_any(section: Section<'f>) -> io::Result<Option<Self>> {
        (!section.is_empty()).then(|| Self::new(section)).transpose()
    }

    pub(super) fn all(&self) -> io::Result<Vec<i64>> {
        self.take(&(0..self.count as u32).collect_vec())
    }

    /// The values at these places, which are read fastest if they ascend.
    pub(super) fn take(&self, places: &[u32]) -> io::Result<Vec<i64>> {
        if places.iter().any(|&at| at as usize >= self.count) {
            return Err(damaged());
        }
        let located = |at: u32| (self.blocks[at as usize / BLOCK], at as usize % BLOCK);
        let ranges = places.iter().map(|&at| located(at)).map(|(block, at)| block.bytes(at, at));
        let mut values = Vec::with_capacity(places.len());
        self.section.gather(&ranges.collect_vec(), |number, bytes| {
            let (block, at) = located(places[number]);
            values.push(block.value(bytes, at * block.width % 8));
        })?;
        Ok(values)
    }

    /// In sorted values, all places of the `wanted` ones, which are sorted too.
    pub(super) fn places_of(&self, wanted: &[i64]) -> io::Result<Vec<u32>> {
        // Each block that may have some of them, with those. One value may span several blocks.
        let (mut visits, mut rest) = (Vec::new(), wanted);
        for (number, block) in self.blocks.iter().enumerate() {
            let most = self.blocks.get(number + 1).map_or(i64::MAX, |next| next.least);
            rest = &rest[rest.iter().take_while(|&&value| value < block.least).count()..];
            let some = &rest[..rest.iter().take_while(|&&value| value <= most).count()];
            if !some.is_empty() {
                visits.push((number, some));
            }
        }
        let ranges = visits.iter().map(|&(number, _)| self.blocks[number].bytes(0, BLOCK - 1));
        let mut places = Vec::with_capacity(wanted.len());
        self.section.gather(&ranges.collect_vec(), |visit, bytes| {
            let (number, wanted) = visits[visit];
            let (block, count) = (self.blocks[number], BLOCK.min(self.count - number * BLOCK));
            let value_at = |at: usize| block.value(bytes, at * block.width);
            let mut low = 0;
            for &value in wanted {
                let mut high = count;
                while low < high {
                    let middle = (low + high) / 2;
                    if value_at(middle) < value { low = middle + 1 } else { high = middle }
                }
                while low < count && value_at(low) == value {
                    places.push((number * BLOCK + low) as u32);
                    low += 1;
                }
            }
        })?;
        Ok(places)
    }
}

impl Block {
    /// The bytes from the value at `first` to the end of a word that starts at `last`.
    #[inline]
    fn bytes(self, first: usize, last: usize) -> Range<usize> {
        let byte = |at: usize| self.first_byte + at * self.width / 8;
        byte(first)..byte(last) + 8
    }

    /// The value that starts at this bit.
    #[inline]
    fn value(self, bytes: &[u8], bit: usize) -> i64 {
        let mask = u64::MAX.unbounded_shr(u64::BITS - self.width as u32);
        self.least.wrapping_add_unsigned(word(&bytes[bit / 8..]) >> (bit % 8) & mask)
    }
}

#[inline]
fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::index::file::holding;

    #[test]
    fn values_of_every_width_are_read_back_and_found() {
        let mut random = StdRng::seed_from_u64(1);
        for shift in 0..64 {
            let count = random.random_range(1..40_000);
            let values = (0..count).map(|_| random.random::<i64>() >> shift).collect_vec();
            let sorted = values.iter().copied().sorted().collect_vec();
            let file = holding(&[pack(&values), pack(&sorted), Vec::new(), Vec::new()]);
            let [packed, packed_sorted] =
                [0, 1].map(|at| Packed::new(file.sections()[at]).unwrap());
            assert_eq!(packed.all().unwrap(), values);

            let places = (0..20).map(|_| random.random_range(0..count)).collect_vec();
            let taken = places.iter().map(|&at| values[at as usize]).collect_vec();
            assert_eq!(packed.take(&places).unwrap(), taken);

            let others = (0..20).map(|_| random.random::<i64>() >> shift);
            let wanted = taken.into_iter().chain(others).sorted().dedup().collect_vec();
            let expected = (0..count).filter(|&at| wanted.contains(&sorted[at as usize]));
            assert_eq!(packed_sorted.places_of(&wanted).unwrap(), expected.collect_vec());
        }
    }
}
