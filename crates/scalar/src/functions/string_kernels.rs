//! The kernels of the commonest functions on strings, which work on whole arrays.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::Int32Type;

use super::size;
use crate::eval::Args;
use crate::failure::{Outcome, fail};

#[inline]
pub(super) fn characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// Where a part first occurs. The library's searcher costs more to set up than a short text does to
/// go through.
#[inline]
pub(super) fn find(text: &str, part: &str) -> Option<usize> {
    const SHORT: usize = 256;
    let (bytes, wanted) = (text.as_bytes(), part.as_bytes());
    match wanted.first() {
        Some(first) if bytes.len() < SHORT => {
            memchr::memchr_iter(*first, bytes).find(|at| bytes[*at..].starts_with(wanted))
        }
        _ => memchr::memmem::find(bytes, wanted),
    }
}

/// A count for each text, given any text after it.
pub(super) fn measure(args: &Args, count: impl Fn(&str, &str) -> usize) -> Outcome<ArrayRef> {
    let (texts, others) = (args.texts(0), args.texts(1));
    args.to_numbers::<Int32Type>(|row| count(texts.at(row), others.at(row)) as i32)
}

pub(super) fn cut(args: &Args, part: impl Fn(&str) -> &str) -> Outcome<ArrayRef> {
    let texts = args.texts(0);
    args.to_slices(|row| Ok(part(texts.at(row))))
}

/// Which of `count` items `substring` keeps. A negative start counts from the end.
pub(super) fn span(count: impl FnOnce() -> usize, start: i64, length: i64) -> Range<usize> {
    let first = if start < 0 { count() as i64 + start } else { (start - 1).max(0) };
    first.max(0) as usize..(first + length).max(first).max(0) as usize
}

#[inline]
pub(super) fn substring(text: &str, start: i64, length: i64) -> &str {
    let kept = span(|| characters(text), start, length);
    let skip = |text: &str, count: usize| match text.as_bytes().get(..count) {
        None => text.len(),
        Some(skipped) if skipped.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    };
    let rest = &text[skip(text, kept.start)..];
    &rest[..skip(rest, kept.len())]
}

/// The parts of a text between the occurrences of a separator, which an empty one has none of.
fn parts<'t>(text: &'t str, separator: &str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find(text, separator).filter(|_| !separator.is_empty());
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

pub(super) fn split_part(args: &Args) -> Outcome<ArrayRef> {
    let (texts, separators, numbers) = (args.texts(0), args.texts(1), args.numbers::<Int32Type>(2));
    args.to_slices(|row| {
        let (parts, number) = (|| parts(texts.at(row), separators.at(row)), numbers.at(row));
        let at = match number {
            0 => fail!("the part 0 is invalid: the first part is 1, and the last is -1"),
            1.. => Some(number as usize - 1),
            _ => parts().count().checked_sub(number.unsigned_abs() as usize),
        };
        Ok(at.and_then(|at| parts().nth(at)).unwrap_or_default())
    })
}

pub(super) fn replace(args: &Args) -> Outcome<ArrayRef> {
    let (texts, olds, news) = (args.texts(0), args.texts(1), args.texts(2));
    args.to_texts(|row, result| {
        let (text, old, new) = (texts.at(row), olds.at(row), news.at(row));
        if new.len() > 2 * old.len() && text.len().saturating_mul(new.len()) > 1 << 16 {
            size::check_text("replace", (parts(text, old).count() - 1).saturating_mul(new.len()))?;
        }
        for (at, part) in parts(text, old).enumerate() {
            result.push_str(if at > 0 { new } else { "" });
            result.push_str(part);
        }
        Ok(())
    })
}

pub(super) fn recase(
    args: &Args,
    of_ascii: impl Fn(&mut str),
    of_any: fn(&str) -> String,
) -> Outcome<ArrayRef> {
    let texts = args.texts(0);
    args.to_texts(|row, result| {
        let text = texts.at(row);
        if text.is_ascii() {
            result.push_str(text);
            of_ascii(result);
        } else {
            *result = of_any(text);
        }
        Ok(())
    })
}

pub(super) fn reverse(args: &Args) -> Outcome<ArrayRef> {
    let texts = args.texts(0);
    args.to_texts(|row, result| {
        result.extend(texts.at(row).chars().rev());
        Ok(())
    })
}

pub(super) fn concat(args: &Args) -> Outcome<ArrayRef> {
    let columns: Vec<_> = (0..args.args.len()).map(|at| args.texts(at)).collect();
    args.to_texts(|row, result| {
        columns.iter().for_each(|texts| result.push_str(texts.at(row)));
        Ok(())
    })
}

/// `concat_ws`
pub(super) fn join_present(args: &Args) -> Outcome<ArrayRef> {
    let columns: Vec<_> = (0..args.args.len()).map(|at| args.texts(at)).collect();
    args.to_texts_of_first(1, |row, result| {
        let mut separator = "";
        for at in (1..columns.len()).filter(|at| !args.is_null(*at, row)) {
            result.push_str(std::mem::replace(&mut separator, columns[0].at(row)));
            result.push_str(columns[at].at(row));
        }
        Ok(())
    })
}

pub(super) fn pad(args: &Args, is_left: bool) -> Outcome<ArrayRef> {
    let (texts, lengths, fillers) =
        (args.texts(0), args.numbers::<Int32Type>(1), args.texts_or(2, " "));
    args.to_texts(|row, result| {
        let kept = substring(texts.at(row), 1, lengths.at(row).into());
        let missing = lengths.at(row).max(0) as usize - characters(kept);
        result.push_str(if is_left { "" } else { kept });
        result.extend(fillers.at(row).chars().cycle().take(missing));
        result.push_str(if is_left { kept } else { "" });
        Ok(())
    })
}
