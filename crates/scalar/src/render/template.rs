//! Filling in the SQL templates of the function table.

use itertools::Itertools;

use super::{Precedence, Renderer, Sql};
use crate::{Call, Op, Result, type_name};

impl Renderer<'_> {
    pub(super) fn template(&mut self, template: &str, call: &Call) -> Result<Sql> {
        let args: Vec<Sql> = call.args.iter().map(|arg| self.render(arg)).try_collect()?;
        let mut text = String::new();
        // Every other piece is within quotes, where `$` is just a character.
        for (index, piece) in template.split_inclusive('\'').enumerate() {
            let mut parts = piece.split(|c| c == '$' && index % 2 == 0);
            text.extend(parts.next());
            for part in parts {
                let (key, rest) =
                    part.split_at(part.bytes().take_while(u8::is_ascii_digit).count().max(1));
                let filling = match (key, call.op) {
                    ("0", Op::Function(function)) => {
                        function.name().trim_start_matches('_').to_owned()
                    }
                    ("T", _) => type_name(&call.data_type, self.to),
                    ("*", _) => args.iter().map(|arg| &arg.text).join(", "),
                    _ => {
                        let arg = key
                            .parse::<usize>()
                            .ok()
                            .and_then(|number| args.get(number.checked_sub(1)?));
                        arg.ok_or_else(|| self.untranslatable(&format!("`{template}`")))?
                            .within(needed(&text, rest))
                    }
                };
                text += &filling;
                text += rest;
            }
        }
        Ok(Sql::new(precedence(template), text))
    }
}

/// What an argument needs between these two pieces of SQL.
fn needed(before: &str, after: &str) -> Precedence {
    let opens = before.is_empty()
        || ["(", "[", ", ", "THEN ", "ELSE "].iter().any(|end| before.ends_with(end));
    let closes =
        [")", "]", ",", " AS ", " END", " ELSE "].iter().any(|start| after.starts_with(start));
    match (opens, closes) {
        (true, true) => Precedence::Or,
        (true, false) if after.starts_with(" IS ") => Precedence::Sum,
        _ => Precedence::Atom,
    }
}

/// A lower bound, from what the template has outside all brackets and quotes.
fn precedence(template: &str) -> Precedence {
    let (mut depth, mut is_quoted) = (0, false);
    let outside = |c: &char| {
        is_quoted ^= *c == '\'';
        depth += i32::from(!is_quoted && matches!(c, '(' | '['))
            - i32::from(!is_quoted && matches!(c, ')' | ']'));
        depth == 0 && !is_quoted
    };
    let outer: String = template.chars().filter(outside).collect();
    if !outer.contains([' ', '~', '-']) || (outer.starts_with("CASE ") && outer.ends_with(" END")) {
        Precedence::Atom
    } else if [" OR ", " AND ", "NOT "]
        .iter()
        .any(|word| outer.replace("IS NOT ", "").contains(word))
    {
        Precedence::Or
    } else {
        Precedence::Comparison
    }
}
