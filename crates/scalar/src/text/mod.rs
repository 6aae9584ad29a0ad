//! Numbers, dates and patterns as Java reads and writes them.

pub(crate) mod calendar;
pub(crate) mod datetime;
pub(crate) mod number;

/// Without the spaces and control characters that Spark ignores around a value it casts.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ' || c == '\u{7f}')
}

/// The bytes that hexadecimal digits spell. An odd number of digits counts as having a leading zero.
pub(crate) fn unhex(digits: &str) -> Option<Vec<u8>> {
    let nibbles: Vec<u8> = digits.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect::<Option<_>>()?;
    Some(nibbles.rchunks(2).rev().map(|pair| pair.iter().fold(0, |byte, nibble| byte * 16 + nibble)).collect())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte / 16, byte % 16]);
    nibbles.map(|nibble| char::from(b"0123456789ABCDEF"[usize::from(nibble)])).collect()
}
