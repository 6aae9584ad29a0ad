//! Text to tokens. Comments, hints and white space are dropped, and every string is unescaped.

use atoll_scalar::{Dialect, Result, SqlError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

/// Longest first. `>>` is left as two tokens, since it may close two types.
const SYMBOLS: &[(&str, Token)] = &[
    ("<=>", Token::Spaceship),
    ("<=", Token::LtEq),
    ("!>", Token::LtEq),
    (">=", Token::GtEq),
    ("!<", Token::GtEq),
    ("<>", Token::Neq),
    ("!=", Token::Neq),
    ("==", Token::Eq),
    ("=>", Token::RArrow),
    ("->", Token::Arrow),
    ("<<", Token::ShiftLeft),
    ("||", Token::StringConcat),
    ("|>", Token::VerticalBarRightAngleBracket),
    ("::", Token::DoubleColon),
    ("(", Token::LParen),
    (")", Token::RParen),
    (",", Token::Comma),
    (".", Token::Period),
    ("=", Token::Eq),
    ("<", Token::Lt),
    (">", Token::Gt),
    ("+", Token::Plus),
    ("-", Token::Minus),
    ("*", Token::Mul),
    ("/", Token::Div),
    ("%", Token::Mod),
    ("&", Token::Ampersand),
    ("|", Token::Pipe),
    ("^", Token::Caret),
    ("~", Token::Tilde),
    ("!", Token::ExclamationMark),
    ("[", Token::LBracket),
    ("]", Token::RBracket),
    (":", Token::Colon),
    (";", Token::SemiColon),
];

/// About what a token will take, in the syntax tree and in the plan.
const BYTES_PER_TOKEN: usize = 400;

/// The line between two cells of an exported Databricks notebook. It ends a statement.
const END_OF_CELL: &str = "-- COMMAND ----------";

const NUMBER_SUFFIXES: &[&str] = &["", "Y", "S", "L", "F", "D", "BD"];

/// The tokens of `text`, ending in an EOF that has a place. A number keeps its suffix, in upper
/// case.
pub(super) fn tokenize(text: &str, dialect: Dialect) -> Result<Vec<TokenWithSpan>> {
    let standard_quotes = matches!(dialect, Dialect::Trino | Dialect::DuckDb);
    let mut lexer = Lexer { rest: text, at: Location::new(1, 1), standard_quotes };
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    loop {
        lexer.skip_blanks()?;
        let Some(first) = lexer.rest.chars().next() else {
            let end = tokens.last().map_or(Location::new(1, 1), |token| token.span.end);
            tokens.push(TokenWithSpan::at(Token::EOF, end, end));
            return Ok(tokens);
        };
        let start = lexer.at;
        let token = if lexer.is_at_end_of_cell() {
            lexer.take_while(|c| c != '\n');
            Token::SemiColon
        } else if awaits_value_of_setting(&tokens) {
            Token::SingleQuotedString(lexer.value_of_setting().into())
        } else {
            lexer.token(first).map_err(|problem| mistake(&problem, start))?
        };
        tokens.push(TokenWithSpan::at(token, start, lexer.at));
        atoll_memory::require(tokens.len() * BYTES_PER_TOKEN, "parsing this SQL").map_err(
            |error| {
                SqlError::new(format!("not enough memory: {error}"))
                    .at(Span::new(start, lexer.at))
                    .with_help(
                        "send it in parts, load the rows from a file, or raise --memory-limit",
                    )
            },
        )?;
    }
}

/// Whether the statement so far is `SET a.b =`.
fn awaits_value_of_setting(tokens: &[TokenWithSpan]) -> bool {
    let mut back = tokens.iter().rev().map(|token| &token.token);
    if back.next() != Some(&Token::Eq) {
        return false;
    }
    loop {
        match (back.next(), back.next()) {
            (Some(Token::Word(_)), Some(Token::Period | Token::Minus)) => {}
            (Some(Token::Word(_)), Some(Token::Word(verb))) => {
                return verb.value.eq_ignore_ascii_case("SET")
                    && back.next().is_none_or(|before| *before == Token::SemiColon);
            }
            _ => return false,
        }
    }
}

fn mistake(problem: &str, at: Location) -> SqlError {
    SqlError::new(format!("syntax error: {problem}"))
        .at(Span::new(at, Location::new(at.line, at.column + 1)))
}

struct Lexer<'a> {
    rest: &'a str,
    at: Location,
    /// Double quotes hold a name, and a backslash is an ordinary character.
    standard_quotes: bool,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for c in taken.chars() {
            self.at = match c {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.rest = rest;
        taken
    }

    fn take_char(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.take(c.len_utf8());
        Some(c)
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(run(self.rest, test))
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    fn is_at_end_of_cell(&self) -> bool {
        self.at.column == 1 && self.rest.starts_with(END_OF_CELL)
    }

    /// It is no SQL, and may be a path: all up to a semicolon, a comment or the end of the line.
    fn value_of_setting(&mut self) -> &'a str {
        let mut quote = None;
        let end = self.rest.char_indices().find(|&(at, c)| {
            match (quote, c) {
                (None, '\'' | '"') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                _ => {}
            }
            c == '\n' || (quote.is_none() && (c == ';' || self.rest[at..].starts_with(" --")))
        });
        self.take(end.map_or(self.rest.len(), |(at, _)| at)).trim_end()
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(char::is_whitespace);
            let start = self.at;
            if self.is_at_end_of_cell() {
                return Ok(());
            } else if self.eat("--") {
                self.take_while(|c| c != '\n' && c != '\r');
            } else if self.eat("/*") {
                let mut open = 1;
                while open > 0 {
                    if self.eat("*/") {
                        open -= 1;
                    } else if self.eat("/*") {
                        open += 1;
                    } else if self.take_char().is_none() {
                        return Err(mistake("this comment is never closed", start));
                    }
                }
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self, first: char) -> Result<Token, String> {
        let before_quote = self.rest[first.len_utf8()..].starts_with(['\'', '"']);
        if let Some((length, suffix)) = number(self.rest) {
            let digits = self.take(length);
            return Ok(Token::Number(
                format!("{digits}{}", self.take(suffix).to_uppercase()),
                false,
            ));
        }
        match first {
            '`' => Ok(Token::make_word(&self.quoted(false)?, Some('`'))),
            '"' if self.standard_quotes => Ok(Token::make_word(&self.quoted(false)?, Some('"'))),
            '\'' | '"' => self.quoted(!self.standard_quotes).map(Token::SingleQuotedString),
            'r' | 'R' if before_quote && !self.standard_quotes => {
                self.prefixed().map(Token::SingleQuotedString)
            }
            'x' | 'X' if before_quote => self.prefixed().map(Token::HexStringLiteral),
            _ if is_name_part(first) => Ok(Token::make_word(self.take_while(is_name_part), None)),
            _ => {
                let symbol = SYMBOLS.iter().find(|(text, _)| self.eat(text));
                symbol
                    .map(|(_, token)| token.clone())
                    .ok_or_else(|| format!("unexpected character {first:?}"))
            }
        }
    }

    /// A letter, then text between quotes with no escape of any kind.
    fn prefixed(&mut self) -> Result<String, String> {
        self.take(1);
        let quote = self.take(1);
        let text = self.take_while(|c| !quote.contains(c));
        if self.eat(quote) {
            Ok(text.to_owned())
        } else {
            Err(format!("this {quote} is never closed"))
        }
    }

    fn quoted(&mut self, backslashes: bool) -> Result<String, String> {
        let quote = self.take(1);
        let mut text = String::new();
        loop {
            match self.take_char().ok_or_else(|| format!("this {quote} is never closed"))? {
                c if quote.contains(c) && !self.eat(quote) => return Ok(text),
                '\\' if backslashes => self.escape(&mut text),
                c => text.push(c),
            }
        }
    }

    /// Reads what follows a backslash, as Spark does: an unknown escape is just its character.
    fn escape(&mut self, text: &mut String) {
        if let Some((c, length)) = numeric_escape(self.rest) {
            self.take(length);
            return text.push(c);
        }
        match self.take_char() {
            Some('0') => text.push('\0'),
            Some('b') => text.push('\u{8}'),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('Z') => text.push('\u{1a}'),
            // These two keep their backslash, for LIKE.
            Some(c @ ('%' | '_')) => text.extend(['\\', c]),
            other => text.extend(other),
        }
    }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length in bytes of the start of `text` that passes the test.
fn run(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

/// The lengths of the number that starts `text` and of its suffix. A name may start with digits
/// too: `2nd`, `t.1st`.
fn number(text: &str) -> Option<(usize, usize)> {
    let digits = |from: usize| run(&text[from..], |c| c.is_ascii_digit());
    let whole = digits(0);
    let mut end =
        if text[whole..].starts_with('.') { whole + 1 + digits(whole + 1) } else { whole };
    if whole == 0 && end <= 1 {
        return None;
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > 0 {
            end = exponent + digits(exponent);
        }
    }
    let suffix = &text[end..end + run(&text[end..], is_name_part)];
    NUMBER_SUFFIXES
        .iter()
        .any(|known| known.eq_ignore_ascii_case(suffix))
        .then_some((end, suffix.len()))
}

/// The character and length of `u0041`, a surrogate pair of those, `U00000041` or the octal `101`.
fn numeric_escape(text: &str) -> Option<(char, usize)> {
    let code = |from: usize, to: usize, radix: u32| {
        let digits =
            text.get(from..to).filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let (code, length) = match text.chars().next()? {
        'u' => match (code(1, 5, 16)?, text.get(5..7), code(7, 11, 16)) {
            (high @ 0xD800..0xDC00, Some("\\u"), Some(low @ 0xDC00..0xE000)) => {
                (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 11)
            }
            (single, ..) => (single, 5),
        },
        'U' => (code(1, 9, 16)?, 9),
        '0' | '1' => (code(0, 3, 8)?, 3),
        _ => return None,
    };
    Some((char::from_u32(code).unwrap_or('?'), length))
}
