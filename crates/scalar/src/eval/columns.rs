//! Kernels that read their arguments' arrays and write the result's, with no [`Value`] between.
//!
//! Such a kernel takes its arguments as [`Texts`] or [`Numbers`], and gives one of the `to_…`
//! methods a function of the row's number. A row with a NULL argument yields NULL.
//!
//! [`Value`]: super::Value

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, ListBuilder, NullBufferBuilder,
    PrimitiveArray, StringViewArray, StringViewBuilder,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::Args;
use super::kernel::FEW_BYTES;
use crate::failure::Outcome;

/// An argument of strings. What lies under a NULL is arbitrary.
pub(crate) enum Texts<'a> {
    Each(&'a StringViewArray),
    Constant(&'a str),
}

impl<'a> Texts<'a> {
    #[inline]
    pub(crate) fn at(&self, row: usize) -> &'a str {
        match self {
            Self::Each(array) => array.value(row),
            Self::Constant(text) => text,
        }
    }
}

/// An argument of numbers, dates or timestamps. What lies under a NULL is arbitrary.
pub(crate) enum Numbers<'a, T> {
    Each(&'a [T]),
    Constant(T),
}

impl<T: Copy> Numbers<'_, T> {
    #[inline]
    pub(crate) fn at(&self, row: usize) -> T {
        match self {
            Self::Each(values) => values[row],
            Self::Constant(value) => *value,
        }
    }
}

impl Args<'_> {
    pub(crate) fn texts(&self, position: usize) -> Texts<'_> {
        self.texts_or(position, "")
    }

    /// An argument that the call may have left out.
    pub(crate) fn texts_or(&self, position: usize, absent: &'static str) -> Texts<'_> {
        match self.args.get(position).map(|arg| (arg.array.as_string_view(), arg.is_constant)) {
            Some((array, false)) => Texts::Each(array),
            Some((array, true)) => Texts::Constant(array.value(0)),
            None => Texts::Constant(absent),
        }
    }

    pub(crate) fn numbers<T: ArrowPrimitiveType>(&self, position: usize) -> Numbers<'_, T::Native> {
        self.numbers_or::<T>(position, Default::default())
    }

    pub(crate) fn numbers_or<T: ArrowPrimitiveType>(
        &self,
        position: usize,
        absent: T::Native,
    ) -> Numbers<'_, T::Native> {
        match self.args.get(position).map(|arg| (arg.array.as_primitive::<T>(), arg.is_constant)) {
            Some((array, false)) => Numbers::Each(array.values()),
            Some((array, true)) => Numbers::Constant(array.value(0)),
            None => Numbers::Constant(absent),
        }
    }

    pub(crate) fn is_null(&self, position: usize, row: usize) -> bool {
        let arg = &self.args[position];
        arg.array.is_null(if arg.is_constant { 0 } else { row })
    }

    /// The rows on which one of the first arguments is NULL.
    fn nulls_of_first(&self, count: usize) -> Option<NullBuffer> {
        self.args.iter().take(count).fold(None, |nulls, arg| match arg.is_constant {
            true if arg.array.is_null(0) => Some(NullBuffer::new_null(self.rows)),
            true => nulls,
            false => NullBuffer::union(nulls.as_ref(), arg.array.nulls()),
        })
    }

    fn nulls(&self) -> Option<NullBuffer> {
        self.nulls_of_first(usize::MAX)
    }

    /// `number` is also called for the rows that yield NULL, so it must not panic on any value.
    #[inline]
    pub(crate) fn to_numbers<T: ArrowPrimitiveType>(
        &self,
        number: impl FnMut(usize) -> T::Native,
    ) -> Outcome<ArrayRef> {
        let numbers = PrimitiveArray::<T>::new((0..self.rows).map(number).collect(), self.nulls());
        Ok(Arc::new(numbers.with_data_type(self.result.clone())))
    }

    #[inline]
    pub(crate) fn to_optional_numbers<T: ArrowPrimitiveType, E>(
        &self,
        mut number: impl FnMut(usize) -> Result<Option<T::Native>, E>,
    ) -> Result<ArrayRef, E> {
        let (given, mut nulls) = (self.nulls(), NullBufferBuilder::new(self.rows));
        let mut numbers = Vec::with_capacity(self.rows);
        for row in 0..self.rows {
            let found = if is_set(&given, row) { None } else { number(row)? };
            nulls.append(found.is_some());
            numbers.push(found.unwrap_or_default());
        }
        let numbers = PrimitiveArray::<T>::new(numbers.into(), nulls.finish());
        Ok(Arc::new(numbers.with_data_type(self.result.clone())))
    }

    #[inline]
    pub(crate) fn to_tests(
        &self,
        mut test: impl FnMut(usize) -> Outcome<bool>,
    ) -> Outcome<ArrayRef> {
        let (nulls, mut outcome) = (self.nulls(), Ok(()));
        let tests = BooleanBuffer::collect_bool(self.rows, |row| {
            let is_open = outcome.is_ok() && !is_set(&nulls, row);
            is_open && test(row).map_err(|failure| outcome = Err(failure)).unwrap_or(false)
        });
        outcome.map(|()| Arc::new(BooleanArray::new(tests, nulls)) as ArrayRef)
    }

    /// For a result that is a part of an argument.
    #[inline]
    pub(crate) fn to_slices<'t>(
        &self,
        mut slice: impl FnMut(usize) -> Outcome<&'t str>,
    ) -> Outcome<ArrayRef> {
        let (nulls, mut texts) = (self.nulls(), StringViewBuilder::with_capacity(self.rows));
        for row in 0..self.rows {
            if is_set(&nulls, row) { texts.append_null() } else { texts.append_value(slice(row)?) }
        }
        Ok(Arc::new(texts.finish()))
    }

    #[inline]
    pub(crate) fn to_optional_texts<T: AsRef<str>>(
        &self,
        mut text: impl FnMut(usize) -> Outcome<Option<T>>,
    ) -> Outcome<ArrayRef> {
        let nulls = self.nulls();
        let texts =
            (0..self.rows).map(|row| if is_set(&nulls, row) { Ok(None) } else { text(row) });
        Ok(Arc::new(texts.collect::<Outcome<StringViewArray>>()?))
    }

    /// For an array of parts of an argument.
    #[inline]
    pub(crate) fn to_lists_of_slices<'t>(
        &self,
        mut slices: impl FnMut(usize) -> Outcome<Vec<&'t str>>,
    ) -> Outcome<ArrayRef> {
        let (nulls, mut lists) = (self.nulls(), ListBuilder::new(StringViewBuilder::new()));
        let mut unchecked = 0;
        for row in 0..self.rows {
            if !is_set(&nulls, row) {
                let parts = slices(row)?;
                unchecked += size_of_val(&parts[..]);
                if unchecked > FEW_BYTES {
                    self.require(std::mem::take(&mut unchecked))?;
                }
                parts.into_iter().for_each(|part| lists.values().append_value(part));
            }
            lists.append(!is_set(&nulls, row));
        }
        Ok(arrow::compute::cast(&lists.finish(), self.result)?)
    }

    /// `write` is given an empty string.
    #[inline]
    pub(crate) fn to_texts(
        &self,
        write: impl FnMut(usize, &mut String) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        self.to_texts_of_first(usize::MAX, write)
    }

    /// Like [`Self::to_texts`], but only a NULL in one of the first `count` arguments yields NULL.
    #[inline]
    pub(crate) fn to_texts_of_first(
        &self,
        count: usize,
        mut write: impl FnMut(usize, &mut String) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let (nulls, mut texts) =
            (self.nulls_of_first(count), StringViewBuilder::with_capacity(self.rows));
        let (mut text, mut unchecked) = (String::new(), 0);
        for row in 0..self.rows {
            if is_set(&nulls, row) {
                texts.append_null();
                continue;
            }
            text.clear();
            write(row, &mut text)?;
            unchecked += text.len();
            if unchecked > FEW_BYTES {
                self.require(std::mem::take(&mut unchecked))?;
            }
            texts.try_append_value(&text)?;
        }
        Ok(Arc::new(texts.finish()))
    }
}

#[inline]
fn is_set(nulls: &Option<NullBuffer>, row: usize) -> bool {
    nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
}
