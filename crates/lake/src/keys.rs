//! A set of keys that answers two questions fast: might this value be one, and might one lie
//! between these bounds?

use std::fmt;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, IntervalUnit, IntervalYearMonthType, TimeUnit,
    TimestampMicrosecondType,
};
use itertools::Itertools;
use twox_hash::XxHash64;

use crate::bounds::{ColumnBounds, Value, widen, with_integers};
use crate::{Error, Result};

/// Indexes store these, so it must never change.
fn hash(text: &[u8]) -> u64 {
    XxHash64::oneshot(0, text)
}

/// The values that a column is wanted to have. It may admit other values too, but never misses one
/// of its own.
pub struct KeySet {
    data_type: DataType,
    has_null: bool,
    /// Distinct keys other than NULL.
    distinct: usize,
    /// The keys as sorted integers: themselves, or for text the 16 bytes that follow `prefix`.
    ranks: Vec<i128>,
    /// What all text keys start with.
    prefix: Vec<u8>,
    members: Members,
    /// Each key's [word](words), sorted. Empty for nested keys.
    words: Vec<i64>,
}

/// A set of 64-bit words: the low half of an integer, or the hash of a text.
enum Members {
    Bitmap { first: u64, words: Vec<u64> },
    Bloom(Vec<u64>),
    Everything,
}

impl KeySet {
    /// A NULL among `values` is a key only if `nulls_match`.
    pub fn new(values: &[ArrayRef], data_type: &DataType, nulls_match: bool) -> Result<Self> {
        let values: Vec<ArrayRef> =
            values.iter().map(|array| comparable(array, data_type)).try_collect()?;
        let mut set = Self {
            data_type: data_type.clone(),
            has_null: nulls_match && values.iter().any(|array| array.logical_null_count() > 0),
            distinct: values.iter().map(|array| array.len() - array.logical_null_count()).sum(),
            ranks: Vec::new(),
            prefix: Vec::new(),
            members: Members::Everything,
            words: Vec::new(),
        };
        if values.iter().all(|array| array.data_type() == &DataType::BinaryView) {
            set.hold_texts(&values);
        } else if let Some(integers) = integers(&values, set.distinct) {
            set.hold_integers(integers);
        }
        Ok(set)
    }

    fn hold_integers(&mut self, mut keys: Vec<i128>) {
        let (min, max) = keys.iter().copied().minmax().into_option().unwrap_or_default();
        let (span, count) = (max.abs_diff(min), keys.len() as u128);
        // A bitmap is exact and the fastest to probe, so it is worth up to a kilobyte a key, within
        // reason.
        if span < (count << 13).clamp(1 << 20, 1 << 28).max(count << 6) {
            let mut words = vec![0u64; span as usize / 64 + 1];
            // Keeping only the first of each key leaves little to sort when most are repeats.
            keys.retain(|key| {
                let offset = (key - min) as usize;
                let (word, bit) = (&mut words[offset / 64], 1 << (offset % 64));
                std::mem::replace(word, *word | bit) & bit == 0
            });
            if words.len() < keys.len() * 16 {
                let bits = BooleanBuffer::new(words.clone().into(), 0, span as usize + 1);
                keys.clear();
                keys.extend(bits.set_indices().map(|offset| min + offset as i128));
            }
            keys.sort_unstable();
            self.members = Members::Bitmap { first: min as u64, words };
        } else {
            keys.sort_unstable();
            keys.dedup();
            self.members = Members::bloom(keys.iter().map(|&key| key as u64));
        }
        self.distinct = keys.len();
        self.words = keys.iter().map(|&key| key as i64).collect();
        if i64::try_from(min).is_err() || i64::try_from(max).is_err() {
            self.words.sort_unstable();
        }
        self.ranks = keys;
    }

    fn hold_texts(&mut self, values: &[ArrayRef]) {
        let texts = || values.iter().flat_map(|array| array.as_binary_view().iter().flatten());
        let common = |a: &[u8], b: &[u8]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
        self.prefix = texts()
            .reduce(|prefix, text| &prefix[..common(prefix, text)])
            .unwrap_or_default()
            .to_vec();
        self.ranks = texts().map(|text| self.rank(text)).sorted_unstable().dedup().collect();
        let hashes = texts().map(hash).sorted_unstable().dedup().collect_vec();
        self.distinct = hashes.len();
        self.words = hashes.iter().map(|&hash| hash as i64).sorted_unstable().collect();
        self.members = Members::bloom(hashes.into_iter());
    }

    /// An integer that never sorts two texts the wrong way round.
    fn rank(&self, text: &[u8]) -> i128 {
        let Some(rest) = text.strip_prefix(&self.prefix[..]) else {
            return if *text < *self.prefix { i128::MIN } else { i128::MAX };
        };
        let mut bytes = [0; 16];
        let length = rest.len().min(16);
        bytes[..length].copy_from_slice(&rest[..length]);
        i128::from_be_bytes(bytes) ^ i128::MIN
    }

    /// The number of distinct keys. Nested keys are counted with their repeats.
    pub fn len(&self) -> usize {
        self.distinct + usize::from(self.has_null)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub(crate) fn has_null(&self) -> bool {
        self.has_null
    }

    pub(crate) fn words(&self) -> &[i64] {
        &self.words
    }

    /// For each value, whether it might be a key. Never NULL.
    pub fn contains(&self, array: &dyn Array) -> Result<BooleanArray> {
        let array = comparable(array, &self.data_type)?;
        let found = match array.as_binary_view_opt() {
            Some(texts) => self.members.probe(&texts.bytes_iter().map(hash).collect_vec()),
            None => with_integers!(array, values => self.members.probe(values), _ => {
                BooleanBuffer::collect_bool(array.len(), |_| self.distinct > 0)
            }),
        };
        let found = match array.logical_nulls() {
            Some(valid) if self.has_null => &found | &!valid.inner(),
            Some(valid) => &found & valid.inner(),
            None => found,
        };
        Ok(found.into())
    }

    /// Whether any key might lie within the bounds of a column of this type.
    pub(crate) fn may_meet(&self, data_type: &DataType, bounds: &ColumnBounds) -> bool {
        if self.has_null && bounds.may_have_nulls {
            return true;
        }
        if self.distinct == 0 || !bounds.may_have_values {
            return false;
        }
        if *data_type != self.data_type || data_type.is_floating() || self.ranks.is_empty() {
            return true;
        }
        self.count_within(bounds) > 0
    }

    /// About how many keys lie within the bounds of a column of their type.
    pub(crate) fn count_within(&self, bounds: &ColumnBounds) -> usize {
        let rank = |bound: &Option<Value>, unbounded: i128| match bound {
            Some(Value::Integer(integer)) => *integer,
            Some(Value::Bytes(text)) => self.rank(text),
            Some(Value::Float(_)) | None => unbounded,
        };
        let (min, max) = (rank(&bounds.min, i128::MIN), rank(&bounds.max, i128::MAX));
        let from_min = &self.ranks[self.ranks.partition_point(|&key| key < min)..];
        from_min.partition_point(|&key| key <= max)
    }
}

/// For each value of a flat type, a word that is equal where the values are: the low half of an
/// integer, or the hash of a text.
pub(crate) fn words(array: &dyn Array) -> Result<Vec<i64>> {
    let array = comparable(array, array.data_type())?;
    Ok(match array.as_binary_view_opt() {
        Some(texts) => texts.bytes_iter().map(|text| hash(text) as i64).collect(),
        None => {
            with_integers!(array, values => values.iter().map(|&value| widen(value) as i64).collect(), _ => {
                return Err(Error::Invalid(format!("{} cannot be a key of an index", array.data_type())));
            })
        }
    })
}

/// Brings values of any flat type to integers or bytes that are equal when the values are.
fn comparable(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let array =
        if data_type.is_nested() { array.slice(0, array.len()) } else { cast(array, data_type)? };
    Ok(match data_type {
        DataType::Boolean => cast(&array, &DataType::Int8)?,
        DataType::Utf8View | DataType::Utf8 | DataType::Binary => {
            cast(&array, &DataType::BinaryView)?
        }
        DataType::Float32 | DataType::Float64 => {
            // Adding zero turns -0.0 into 0.0.
            let bits =
                |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits() as i64;
            let floats = cast(&array, &DataType::Float64)?;
            std::sync::Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Int64Type>(bits))
        }
        _ => array,
    })
}

/// The values that are not NULL, if they are integers of some kind.
fn integers(arrays: &[ArrayRef], count: usize) -> Option<Vec<i128>> {
    let mut all = Vec::with_capacity(count);
    for array in arrays {
        with_integers!(array, values => match array.nulls() {
            Some(valid) => all.extend(valid.valid_indices().map(|index| widen(values[index]))),
            None => all.extend(values.iter().copied().map(widen)),
        }, _ => return None);
    }
    Some(all)
}

impl Members {
    /// Four bits of one word a key and at least 32 bits of room: one memory access, and under 0.1%
    /// false positives.
    fn bloom(keys: impl ExactSizeIterator<Item = u64>) -> Self {
        let mut words = vec![0; (keys.len() / 2).next_power_of_two().max(1024)];
        for key in keys {
            let (index, bits) = bloom_slot(key, words.len());
            words[index] |= bits;
        }
        Self::Bloom(words)
    }

    fn probe<T: Copy + Into<i128>>(&self, values: &[T]) -> BooleanBuffer {
        match self {
            Self::Bitmap { first, words } => test_each(values, |key| {
                let offset = key.wrapping_sub(*first);
                words.get((offset / 64) as usize).is_some_and(|word| word >> (offset % 64) & 1 == 1)
            }),
            Self::Bloom(words) => test_each(values, |key| {
                let (index, bits) = bloom_slot(key, words.len());
                words[index] & bits == bits
            }),
            Self::Everything => BooleanBuffer::new_set(values.len()),
        }
    }
}

fn bloom_slot(key: u64, words: usize) -> (usize, u64) {
    let product = u128::from(key ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    let hash = (product >> 64) as u64 ^ product as u64;
    let bit = |shift: u32| 1 << (hash >> shift & 63);
    ((hash >> 24) as usize & (words - 1), bit(0) | bit(6) | bit(12) | bit(18))
}

fn test_each<T: Copy + Into<i128>>(values: &[T], test: impl Fn(u64) -> bool) -> BooleanBuffer {
    let word = |chunk: &[T]| {
        chunk
            .iter()
            .enumerate()
            .fold(0, |word, (bit, &value)| word | u64::from(test(value.into() as u64)) << bit)
    };
    BooleanBuffer::new(values.chunks(64).map(word).collect::<Vec<u64>>().into(), 0, values.len())
}

impl fmt::Debug for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} keys", self.len())
    }
}
