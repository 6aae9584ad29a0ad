//! Patterns of file names.

use regex::Regex;

/// Hadoop's wildcards (`*`, `?`, `[a-c]`, `[^a]`, `{a,b}`) and `**`, followed by the regular
/// expression `tail`.
pub(crate) fn glob(pattern: &str, tail: &str) -> Result<Regex, String> {
    let (mut regex, mut braces, mut in_class) = (String::new(), 0, false);
    let mut rest = pattern;
    while let Some(letter) = rest.chars().next() {
        let literal = regex::escape(&rest[..letter.len_utf8()]);
        let (length, piece) = match letter {
            '-' if in_class => (1, "-"),
            ']' if in_class => (1, "]"),
            _ if in_class => (letter.len_utf8(), &*literal),
            '*' if rest.starts_with("**/") => (3, "(.*/)?"),
            '*' => (1, "[^/]*"),
            '?' => (1, "[^/]"),
            '[' if rest[1..].starts_with(['^', '!']) => (2, "[^"),
            '[' => (1, "["),
            '{' => (1, "("),
            ',' if braces > 0 => (1, "|"),
            '}' if braces > 0 => (1, ")"),
            _ => (letter.len_utf8(), &*literal),
        };
        braces += i32::from(piece == "(") - i32::from(piece == ")");
        in_class = matches!(piece, "[" | "[^") || (in_class && piece != "]");
        regex += piece;
        rest = &rest[length..];
    }
    Regex::new(&format!("(?s)^({regex}){tail}$"))
        .map_err(|_| "a pattern whose brackets and braces are closed".into())
}
