//! Signatures, written as text: `lpad(string, int, string?) -> string`.
//!
//! | Written | Means |
//! |---|---|
//! | `a\|b(...)` | one function with two names |
//! | `x?`, `x...` | a parameter that may be left out; zero or more of them |
//! | `integral`, `numeric`, `decimal`, `interval`, `struct`, `any` | any such type, kept as it is |
//! | `datetime` | TIMESTAMP or TIMESTAMP_NTZ, kept as it is |
//! | `T`, `U` | the common type of all the arguments marked so, as for CASE |
//! | `E`, `K`, `V` | the same, but a string never turns into another type |
//! | `-> same` | the type of the first argument |
//!
//! With no `->`, the entry works its type out itself.

use std::collections::HashMap;

use arrow::datatypes::DataType;

use crate::types::{self, STRING, TIMESTAMP_NTZ, element_of, entry_of};
use crate::typing::{Strings, is_implicit, is_lossless, wider};
use crate::{Op, Scalar, list_type, map_type};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coercion {
    /// Only casts that lose nothing.
    Widen,
    /// Any but those from and to BINARY, so that `lpad(bytes, 3L)` is not taken for a call on
    /// strings.
    KeepBytes,
    /// All of Spark's implicit casts.
    Convert,
}

impl Coercion {
    fn allows(self, from: &DataType, to: &DataType) -> bool {
        match self {
            Self::Convert => is_implicit(from, to),
            // Beside a bare NULL, Spark takes BINARY as a string too.
            _ if (*from == DataType::Binary) != (*to == DataType::Binary) => false,
            Self::KeepBytes => is_implicit(from, to),
            Self::Widen => from.is_null() || is_lossless(from, to),
        }
    }
}

/// The text is interpreted at each call, which keeps building the table free.
#[derive(Clone, Copy)]
pub(crate) struct Signature(pub(super) &'static str);

type Variables = HashMap<&'static str, DataType>;

impl Signature {
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let names = self.0.split_once('(').map_or(self.0, |(names, _)| names);
        // `|` and `||` are names too.
        names.split(if names.starts_with('|') { ' ' } else { '|' })
    }

    pub(super) fn parameter_text(self) -> &'static str {
        self.0.split(['(', ')']).nth(1).unwrap_or_default()
    }

    pub(super) fn result_text(self) -> Option<&'static str> {
        self.0.split_once(") -> ").map(|(_, result)| result)
    }

    /// The arguments cast to what the function takes, and its result type if the signature gives
    /// one.
    pub(super) fn accept(
        self,
        args: &[Scalar],
        coercion: Coercion,
    ) -> Option<(Vec<Scalar>, Option<DataType>)> {
        let patterns = self.patterns(args.len())?;
        let mut variables = Variables::new();
        for (pattern, arg) in patterns.iter().zip(args) {
            if (*pattern == "lambda") != (arg.op() == Some(Op::Lambda)) {
                return None;
            }
            learn(pattern, &arg.data_type(), &mut variables)?;
        }
        let mut cast = Vec::new();
        for (pattern, arg) in patterns.iter().zip(args) {
            let from = arg.data_type();
            let to = instantiate(pattern, &from, &variables)?;
            let is_common = pattern.contains(char::is_uppercase);
            cast.push((is_common || coercion.allows(&from, &to)).then(|| arg.clone().cast(&to))?);
        }
        let result = match self.result_text() {
            Some("same") => cast.first().map(Scalar::data_type),
            result => result.and_then(|pattern| instantiate(pattern, &DataType::Null, &variables)),
        };
        Some((cast, result))
    }

    /// The arguments, with `change` applied to those marked `T`.
    pub(super) fn with_common(
        self,
        args: &[Scalar],
        change: impl Fn(Vec<Scalar>) -> Vec<Scalar>,
    ) -> Vec<Scalar> {
        let patterns = self.patterns(args.len()).unwrap_or_default();
        let common: Vec<_> = (0..patterns.len()).filter(|at| patterns[*at] == "T").collect();
        let mut changed = args.to_vec();
        for (at, value) in
            common.iter().zip(change(common.iter().map(|at| args[*at].clone()).collect()))
        {
            changed[*at] = value;
        }
        changed
    }

    /// The pattern for each of so many arguments.
    fn patterns(self, count: usize) -> Option<Vec<&'static str>> {
        let parameters: Vec<_> =
            self.parameter_text().split(", ").filter(|text| !text.is_empty()).collect();
        let required = parameters.iter().filter(|text| !text.ends_with(['?', '.'])).count();
        let repeated = parameters.last().filter(|text| text.ends_with('.'));
        let pattern =
            |position| Some(parameters.get(position).or(repeated)?.trim_end_matches(['?', '.']));
        (count >= required).then(|| (0..count).map(pattern).collect())?
    }
}

fn within(pattern: &'static str, kind: &str) -> Option<&'static str> {
    pattern.strip_prefix(kind)?.strip_prefix('<')?.strip_suffix('>')
}

/// Widens the pattern's variables to hold this type.
fn learn(pattern: &'static str, data_type: &DataType, variables: &mut Variables) -> Option<()> {
    if data_type.is_null() {
        return Some(());
    }
    if let Some(element) = within(pattern, "array") {
        learn(element, element_of(data_type)?, variables)?;
    } else if let Some(entry) = within(pattern, "map") {
        let ((key, value), (key_type, value_type)) = (entry.split_once(',')?, entry_of(data_type)?);
        learn(key, key_type, variables)?;
        learn(value, value_type, variables)?;
    } else if pattern.len() == 1 {
        let strings = if matches!(pattern, "T" | "U") { Strings::Promote } else { Strings::Keep };
        let so_far = variables.entry(pattern).or_insert(DataType::Null);
        *so_far = wider(so_far, data_type, strings)?;
    }
    Some(())
}

/// The type that an argument of type `given` must have to fit the pattern.
fn instantiate(pattern: &'static str, given: &DataType, variables: &Variables) -> Option<DataType> {
    if let Some(element) = within(pattern, "array") {
        return Some(list_type(instantiate(
            element,
            element_of(given).unwrap_or(given),
            variables,
        )?));
    }
    if let Some(entry) = within(pattern, "map") {
        let ((key, value), (key_type, value_type)) =
            (entry.split_once(',')?, entry_of(given).unwrap_or((given, given)));
        return Some(map_type(
            instantiate(key, key_type, variables)?,
            instantiate(value, value_type, variables)?,
        ));
    }
    let is_open = given.is_null() || *given == STRING;
    Some(match pattern {
        "any" | "lambda" => given.clone(),
        "integral" if given.is_integer() => given.clone(),
        "numeric" if given.is_numeric() => given.clone(),
        "decimal" if given.is_decimal() => given.clone(),
        "interval" if types::is_interval(given) => given.clone(),
        "struct" if matches!(given, DataType::Struct(_)) => given.clone(),
        "datetime" if *given == TIMESTAMP_NTZ => given.clone(),
        "integral" if is_open => DataType::Int32,
        "numeric" if is_open => DataType::Float64,
        "boolean" => DataType::Boolean,
        "tinyint" => DataType::Int8,
        "int" => DataType::Int32,
        "bigint" => DataType::Int64,
        "double" => DataType::Float64,
        "string" => STRING,
        "binary" => DataType::Binary,
        "variant" => types::VARIANT,
        "date" => DataType::Date32,
        "timestamp" | "datetime" => types::timestamp(),
        "timestamp_ntz" => TIMESTAMP_NTZ,
        "year_month" => types::YEAR_MONTH,
        "day_time" => types::DAY_TIME,
        _ if pattern.len() == 1 => variables.get(pattern).cloned().unwrap_or(DataType::Null),
        _ => return None,
    })
}
