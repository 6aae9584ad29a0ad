//! The function table. Each family's file lists its [`Entry`]s, and everything else is derived from
//! them: binding, evaluation, the SQL for each target, and the reference manual.

mod arrays;
mod binary;
mod bits;
mod bytes;
mod collated;
mod conditional;
mod conversions;
mod csv;
mod dates;
mod encodings;
mod entry;
mod formats;
mod hive;
mod intervals;
mod json;
mod json_paths;
mod json_schema;
mod lambdas;
mod like;
mod maps;
mod masks;
mod math;
mod operators;
mod options;
mod printf;
mod raw_text;
mod reference;
mod regex;
mod rounding;
mod sequence;
mod signature;
mod size;
mod state;
mod string_kernels;
mod strings;
mod timestamps;
mod trino;
mod urls;
mod variants;
mod zones;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;

use crate::{Dialect, Function, Result, Scalar, SqlError, types};
use entry::{SAME, def};
use signature::Coercion;

pub use conversions::{cast_in, harmonize_in};
pub(crate) use conversions::{compare_in, in_list_in};
pub(crate) use entry::Entry;
pub(crate) use formats::pattern_names_zone;
pub(crate) use json_paths::json_path;
pub(crate) use lambdas::lambda_parameters;
pub(crate) use raw_text::{is_cast_to_text, keep_bytes};
pub use reference::function_reference;
pub use state::reads_state;

type Family = (&'static str, fn() -> Vec<Entry>);

const FAMILIES: &[Family] = &[
    ("Operators", operators::entries),
    ("Conditions and conversions", conditional::entries),
    ("Mathematics", || [math::entries(), state::entries()].into_iter().flatten().collect()),
    ("Rounding", rounding::entries),
    ("Bits", bits::entries),
    ("Strings", || [strings::entries(), masks::entries()].into_iter().flatten().collect()),
    ("Collations", collated::entries),
    ("LIKE", like::entries),
    ("Regular expressions", regex::entries),
    ("URLs", urls::entries),
    ("Binary values", || [bytes::entries(), raw_text::entries()].into_iter().flatten().collect()),
    ("Encodings and hashes", || {
        [binary::entries(), encodings::entries()].into_iter().flatten().collect()
    }),
    ("Dates", dates::entries),
    ("Timestamps and intervals", || {
        [timestamps::entries(), intervals::entries(), zones::entries()]
            .into_iter()
            .flatten()
            .collect()
    }),
    ("Formatting and parsing", formats::entries),
    ("Format strings", printf::entries),
    ("Arrays", arrays::entries),
    ("Sequences", sequence::entries),
    ("Maps and structs", maps::entries),
    ("JSON", || {
        [json_paths::entries(), json::entries(), json_schema::entries()]
            .into_iter()
            .flatten()
            .collect()
    }),
    ("CSV", csv::entries),
    ("VARIANT", variants::entries),
    ("Higher-order functions", lambdas::entries),
];

/// What an input dialect has in place of Spark's functions.
const DIALECTS: [(Dialect, Family); 2] =
    [(Dialect::Hive, ("Hive", hive::entries)), (Dialect::Trino, ("Trino", trino::entries))];

struct Table {
    entries: Vec<Entry>,
    /// A name's overloads, in the order in which they are tried.
    by_name: HashMap<Dialect, HashMap<&'static str, Vec<Function>>>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table { entries: Vec::new(), by_name: HashMap::new() };
    for (dialect, (family, entries)) in
        FAMILIES.iter().map(|family| (Dialect::Spark, *family)).chain(DIALECTS)
    {
        for entry in entries() {
            let (names, function) =
                (table.by_name.entry(dialect).or_default(), Function(table.entries.len() as u16));
            entry.names().for_each(|name| names.entry(name).or_default().push(function));
            table.entries.push(Entry { family, ..entry });
        }
    }
    table
});

impl Table {
    fn find(&self, dialect: Dialect, name: &str) -> Option<&[Function]> {
        let within = |dialect| self.by_name.get(&dialect)?.get(name).map(Vec::as_slice);
        let is_shared = || dialect != Dialect::Trino || trino::SHARED.split(' ').contains(&name);
        within(dialect).or_else(|| within(Dialect::Spark).filter(|_| is_shared()))
    }
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.entry().name()
    }

    /// Whether the strings that it gives have the collation of those that it takes.
    pub(crate) fn keeps_collation(self) -> bool {
        let families = [
            "Conditions and conversions",
            "Strings",
            "Regular expressions",
            "Arrays",
            "Maps and structs",
            "Higher-order functions",
        ];
        families.contains(&self.entry().family) && self.name() != "soundex"
    }

    pub(crate) fn entry(self) -> &'static Entry {
        &TABLE.entries[usize::from(self.0)]
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Calls a function or operator by its Spark name, with Spark's coercions.
pub fn apply(name: &str, args: Vec<Scalar>) -> Result<Scalar> {
    resolve(Dialect::Spark, name, args)
}

/// Calls the first overload that the arguments fit as they are, or else the first that they can be
/// cast to.
pub fn resolve(dialect: Dialect, name: &str, args: Vec<Scalar>) -> Result<Scalar> {
    if let (Some(op), [left, right]) = (conversions::comparison(name), args.as_slice()) {
        return compare_in(dialect, op, left.clone(), right.clone());
    }
    let overloads = overloads(dialect, name)?;
    let coercions = [Coercion::Widen, Coercion::KeepBytes, Coercion::Convert];
    for (coercion, function) in coercions.into_iter().cartesian_product(overloads) {
        let signature = function.entry().signature;
        let given = signature.with_common(&args, |values| harmonize_in(dialect, values));
        if let Some((accepted, result)) = signature.accept(&given, coercion) {
            let args = conversions::implicit(dialect, given, accepted)?;
            return function.entry().call(*function, args, result);
        }
    }
    let given = args.iter().map(|arg| types::name(&arg.data_type())).join(", ");
    let accepted = overloads
        .iter()
        .map(|function| format!("({})", function.entry().signature.parameter_text()))
        .join(" or ");
    Err(SqlError::new(format!("`{name}` cannot take ({given})"))
        .with_help(format!("it takes {accepted}")))
}

/// The overloads of a function, which must exist.
fn overloads(dialect: Dialect, name: &str) -> Result<&'static [Function]> {
    TABLE.find(dialect, name).ok_or_else(|| unknown(dialect, name))
}

/// Checks a name that a user wrote.
pub(crate) fn require(dialect: Dialect, name: &str) -> Result<()> {
    TABLE
        .find(dialect, name)
        .filter(|_| is_public(name))
        .map(drop)
        .ok_or_else(|| unknown(dialect, name))
}

/// Whether a dialect has a scalar function of this name, in small letters.
pub fn is_function(dialect: Dialect, name: &str) -> bool {
    TABLE.find(dialect, name).is_some() && is_public(name)
}

/// A name that starts with `_` is a kernel that other entries are built from.
fn is_public(name: &str) -> bool {
    !name.starts_with('_')
}

/// The names by which fingerprints know the functions that stay in a plan, and the dialects that
/// give each a meaning.
#[cfg(test)]
pub(crate) fn stored_names() -> Vec<String> {
    let kernels = TABLE.entries.iter().filter(|entry| !entry.is_shorthand());
    let dialect = |family| {
        DIALECTS
            .iter()
            .find(|(_, (name, _))| *name == family)
            .map_or(Dialect::Spark, |known| known.0)
    };
    kernels
        .map(|entry| format!("{} {}", entry.name(), dialect(entry.family)))
        .sorted()
        .dedup()
        .collect()
}

pub(crate) fn public_names() -> impl Iterator<Item = &'static str> {
    TABLE.entries.iter().flat_map(Entry::names).filter(|name| is_public(name)).unique()
}

fn unknown(dialect: Dialect, name: &str) -> SqlError {
    if !name.contains(char::is_alphabetic) {
        return SqlError::new(format!("the operator `{name}` is not supported"));
    }
    let known = public_names().filter(|name| {
        name.starts_with(char::is_alphabetic) && TABLE.find(dialect, name).is_some()
    });
    SqlError::new(format!("unknown function `{name}`")).suggesting(name, known)
}

/// An argument that must be a constant integer.
fn constant_int(arg: &Scalar, what: &str) -> Result<i64> {
    arg.constant_int().ok_or_else(|| SqlError::new(format!("{what} must be a constant integer")))
}

/// An argument that must be a constant string.
fn constant_str(arg: &Scalar, what: &str) -> Result<String> {
    arg.constant_str().ok_or_else(|| SqlError::new(format!("{what} must be a constant string")))
}

/// Whether an argument is a constant integer that is at least `least`, or was left out.
fn at_least(args: &[Scalar], position: usize, least: i64) -> bool {
    args.get(position).is_none_or(|arg| arg.constant_int().is_some_and(|value| value >= least))
}

/// The template that puts an operator between all the arguments.
fn joined(args: &[Scalar], operator: &str) -> Option<String> {
    Some((1..=args.len()).map(|number| format!("${number}")).join(operator))
}

/// The template, if the test holds.
fn only_if(test: bool, template: &str) -> Option<String> {
    test.then(|| template.to_owned())
}
