//! Numbers, dates and patterns as Java reads and writes them.

pub(crate) mod interval;
pub(crate) mod json;
pub(crate) mod number;
pub(crate) mod number_format;
pub(crate) mod pattern;
pub(crate) mod regex;

use std::cell::RefCell;
use std::rc::Rc;
use std::thread::LocalKey;

pub(crate) use atoll_types::datetime::trim;
pub(crate) use atoll_types::{calendar, datetime};

use crate::failure::Outcome;

/// A thread's recently compiled patterns, so that a kernel can ask for its pattern on every row.
pub(crate) type Cache<T> = RefCell<Vec<(String, Rc<T>)>>;

pub(crate) fn cached<T>(
    cache: &'static LocalKey<Cache<T>>,
    text: &str,
    compile: fn(&str) -> Outcome<T>,
) -> Outcome<Rc<T>> {
    const CAPACITY: usize = 64;
    cache.with_borrow_mut(|recent| {
        if let Some((_, compiled)) = recent.last().filter(|(known, _)| known == text) {
            return Ok(compiled.clone());
        }
        let position = recent.iter().rposition(|(known, _)| known == text);
        let entry = match position {
            Some(position) => recent.remove(position),
            None => (text.to_owned(), Rc::new(compile(text)?)),
        };
        if recent.len() == CAPACITY {
            recent.remove(0);
        }
        let compiled = entry.1.clone();
        recent.push(entry);
        Ok(compiled)
    })
}

/// The bytes that hexadecimal digits spell. An odd number of digits counts as having a leading
/// zero.
pub(crate) fn unhex(digits: &str) -> Option<Vec<u8>> {
    let nibbles: Vec<u8> =
        digits.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect::<Option<_>>()?;
    Some(
        nibbles
            .rchunks(2)
            .rev()
            .map(|pair| pair.iter().fold(0, |byte, nibble| byte * 16 + nibble))
            .collect(),
    )
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte / 16, byte % 16]);
    nibbles.map(|nibble| char::from(b"0123456789ABCDEF"[usize::from(nibble)])).collect()
}
