//! Text that fits a box, measured in the cells of a monospaced font.

const WIDTH: usize = 44;

/// Replaces what XML cannot hold and what would break a line.
pub(crate) fn printable(text: &str) -> String {
    let replace = |c: char| match c {
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(replace).collect()
}

/// East Asian characters and emoji take two cells.
fn cells_of(c: char) -> usize {
    1 + usize::from(c >= '\u{2e80}' || ('\u{1100}'..'\u{1160}').contains(&c))
}

pub(crate) fn cells(text: &str) -> usize {
    text.chars().map(cells_of).sum()
}

/// The lines, wrapped with a hanging indent. If more than `most` remain, the last that is kept is
/// an ellipsis.
pub(crate) fn fitted<S: AsRef<str>>(
    lines: impl IntoIterator<Item = S>,
    most: usize,
) -> Vec<String> {
    let mut fitted = Vec::new();
    for line in lines {
        let line = printable(line.as_ref());
        let (mut rest, mut indent) = (line.trim(), "");
        while !rest.is_empty() {
            if fitted.len() == most {
                fitted[most - 1] = "…".into();
                return fitted;
            }
            let (first, after) = rest.split_at(break_at(rest, WIDTH - indent.len()));
            fitted.push(format!("{indent}{}", first.trim_end()));
            (rest, indent) = (after.trim_start(), "  ");
        }
    }
    fitted
}

/// Where the first line ends: after a space if there is one in its second half, or else where it is
/// full.
fn break_at(text: &str, width: usize) -> usize {
    let (mut used, mut space) = (0, None);
    for (at, c) in text.char_indices() {
        if c == ' ' && used > width / 2 {
            space = Some(at);
        }
        used += cells_of(c);
        if used > width {
            return space.unwrap_or(at);
        }
    }
    text.len()
}

pub(crate) fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
