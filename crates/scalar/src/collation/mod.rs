//! Collations. Every kernel and every operator compares bytes, so what depends on a collation is
//! rewritten once its query is bound:
//!
//! ```text
//! a COLLATE UTF8_LCASE = b   ⇒   _folded(a) = _folded(b)
//! ```
//!
//! Until then, a collation is a *marker* around a value, which keeps it from being folded. This
//! module works out each value's collation from the markers, and `calls` does the rewriting.

mod calls;

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_types::{BINARY_COLLATION, SqlType};
use recursive::recursive;

use crate::lengths::map_strings;
use crate::types::{self, STRING, parts_of};
use crate::{Call, Column, Op, Result, Scalar, SqlError, apply};

/// The marker of `COLLATE`, which outranks any other.
const EXPLICIT: &str = "_collate";
/// That of a column or a cast. If it names no collation, it only lowers the rank of its value's.
const IMPLICIT: &str = "_collation";
/// Spark's name for the collation of a value that was made of strings of different ones.
const INDETERMINATE: &str = "NULL";

const SUPPORTED: [&str; 4] =
    [BINARY_COLLATION, "UTF8_BINARY_RTRIM", "UTF8_LCASE", "UTF8_LCASE_RTRIM"];

/// The usual spelling of a collation that Atoll has.
pub(crate) fn named(written: &str) -> Result<String> {
    let name = written.replace('`', "").to_uppercase();
    let name = name.strip_prefix("SYSTEM.BUILTIN.").unwrap_or(&name);
    if SUPPORTED.contains(&name) {
        return Ok(name.into());
    }
    Err(SqlError::new(format!("the collation `{name}` is not supported"))
        .with_help(format!("those of ICU are not, and these are: {}", SUPPORTED.join(", "))))
}

/// An expression that stands alone, with its collations resolved and its markers gone.
pub fn resolve_collations(scalar: &Scalar) -> Result<Scalar> {
    Ok(Collations::default().resolve(scalar)?.without_collations().fold())
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Literal,
    Implicit,
    Explicit,
}

/// The collation of one string within a value.
#[derive(Clone, PartialEq)]
struct Mark {
    name: String,
    rank: Rank,
}

/// One for each string in a value's type, in order.
type Marks = Vec<Mark>;

impl Mark {
    fn binary(rank: Rank) -> Self {
        Self { name: BINARY_COLLATION.into(), rank }
    }

    fn merged(self, other: &Self) -> Result<Self> {
        match self.rank {
            rank if rank < other.rank => Ok(other.clone()),
            rank if rank > other.rank || self.name == other.name => Ok(self),
            Rank::Explicit => Err(SqlError::new(format!(
                "the collations {} and {} cannot be used together",
                self.name, other.name
            ))),
            rank => Ok(Self { name: INDETERMINATE.into(), rank }),
        }
    }
}

fn is_binary(marks: &[Mark]) -> bool {
    marks.iter().all(|mark| mark.name == BINARY_COLLATION)
}

#[recursive]
fn strings_in(data_type: &DataType) -> usize {
    if *data_type == STRING { 1 } else { parts_of(data_type).into_iter().map(strings_in).sum() }
}

/// The marks of each part of a nested value.
fn split<'a>(data_type: &'a DataType, mut marks: &'a [Mark]) -> Vec<(&'a DataType, &'a [Mark])> {
    let take = |part| (part, marks.split_off(..strings_in(part)).unwrap_or_default());
    parts_of(data_type).into_iter().map(take).collect()
}

/// The marks of a value that is made of those parts of the sources that have its type.
#[recursive]
fn inherited(wanted: &DataType, sources: &[(&DataType, &[Mark])]) -> Result<Marks> {
    let (mut open, mut found) = (sources.to_vec(), None::<Marks>);
    while let Some((data_type, marks)) = open.pop() {
        if data_type != wanted {
            open.extend(split(data_type, marks));
            continue;
        }
        let so_far = found.unwrap_or_else(|| marks.to_vec()).into_iter();
        found =
            Some(so_far.zip(marks).map(|(own, other)| own.merged(other)).collect::<Result<_>>()?);
    }
    match found {
        Some(marks) => Ok(marks),
        None if *wanted == STRING => Ok(vec![Mark::binary(Rank::Literal)]),
        None => {
            let parts = parts_of(wanted).into_iter().map(|part| inherited(part, sources));
            Ok(parts.collect::<Result<Vec<_>>>()?.concat())
        }
    }
}

/// A value whose calls have been rewritten.
#[derive(Clone)]
struct Marked {
    value: Scalar,
    data_type: DataType,
    marks: Marks,
}

impl Marked {
    fn new(value: Scalar, marks: Marks) -> Self {
        Self { data_type: value.data_type(), value, marks }
    }

    fn source(&self) -> (&DataType, &[Mark]) {
        (&self.data_type, &self.marks)
    }
}

fn common(wanted: &DataType, values: &[Marked]) -> Result<Marks> {
    inherited(wanted, &values.iter().map(Marked::source).collect::<Vec<_>>())
}

fn collated_type(data_type: &DataType, marks: &[Mark]) -> SqlType {
    SqlType::from_arrow(data_type).collated(marks.iter().map(|mark| &*mark.name))
}

/// The name of a collation by which strings are about to be compared.
fn usable(name: &str) -> Result<String> {
    if name == INDETERMINATE {
        return Err(SqlError::new("strings of different collations cannot be compared")
            .with_help("choose one with COLLATE, as in `a = b COLLATE UTF8_LCASE`"));
    }
    named(name)
}

/// A value whose bytes compare as the given one does under these collations.
fn key(value: &Scalar, marks: &[Mark]) -> Result<Scalar> {
    let of_string = |text: Scalar, declared: &SqlType| {
        let SqlType::Collated(name) = declared else { return Ok(text) };
        let name = usable(name)?;
        let text = if name.ends_with("RTRIM") { apply("rtrim", vec![text])? } else { text };
        if name.contains("LCASE") { apply("_folded", vec![text]) } else { Ok(text) }
    };
    let declared = collated_type(&value.data_type(), marks);
    Ok(map_strings(&declared, value.clone(), 0, &of_string)?.compared_by_bytes())
}

/// The collations of a plan's columns. Resolving an expression twice changes nothing more.
#[derive(Default)]
pub struct Collations(HashMap<Column, Marks>);

impl Collations {
    /// Notes a column of a table.
    pub fn declare(&mut self, column: &Column) {
        let names = column.sql_type().collations().into_iter();
        self.0.insert(
            column.clone(),
            names.map(|name| Mark { name, rank: Rank::Implicit }).collect(),
        );
    }

    /// Notes that a column holds this value, or parts of it. It may hold others too, as in a union.
    pub fn define(&mut self, column: &Column, value: &Scalar) -> Result<()> {
        let mut marks = common(column.data_type(), &[self.marked(value, &[])?])?;
        for mark in marks.iter_mut().filter(|mark| mark.rank == Rank::Explicit) {
            mark.rank = Rank::Implicit;
        }
        let before = self.0.get(column).map(|known| (column.data_type(), known.as_slice()));
        let sources: Vec<_> = before.into_iter().chain([(column.data_type(), &*marks)]).collect();
        let merged = inherited(column.data_type(), &sources)?;
        self.0.insert(column.clone(), merged);
        Ok(())
    }

    /// The column's type with its collations, unless it has none but that of bytes.
    pub fn type_of(&self, column: &Column) -> Option<SqlType> {
        let marks = self.0.get(column).filter(|marks| !is_binary(marks))?;
        Some(collated_type(column.data_type(), marks))
    }

    /// Fails if the column holds strings of different collations.
    pub fn require_one(&self, column: &Column) -> Result<()> {
        match self.of(column).iter().any(|mark| mark.name == INDETERMINATE) {
            true => Err(SqlError::new("the strings have different collations")),
            false => Ok(()),
        }
    }

    /// What is to be grouped or sorted in place of the column.
    pub fn key(&self, column: &Column) -> Result<Scalar> {
        key(&column.scalar(), &self.of(column))
    }

    /// The expression, with each call rewritten that depends on a collation. Its markers stay.
    pub fn resolve(&self, scalar: &Scalar) -> Result<Scalar> {
        Ok(self.marked(scalar, &[])?.value)
    }

    /// A column of an enclosing query is not known yet, and gives way as a literal does.
    fn of(&self, column: &Column) -> Marks {
        self.0.get(column).cloned().unwrap_or_else(|| {
            let rank =
                |name: &str| if name == BINARY_COLLATION { Rank::Literal } else { Rank::Implicit };
            let names = column.sql_type().collations().into_iter();
            names.map(|name| Mark { rank: rank(&name), name }).collect()
        })
    }

    /// `parameters` are those of the enclosing lambdas.
    #[recursive]
    fn marked(&self, scalar: &Scalar, parameters: &[Marked]) -> Result<Marked> {
        if let Some(parameter) = parameters.iter().rfind(|known| known.value == *scalar) {
            return Ok(parameter.clone());
        }
        let call = match scalar {
            Scalar::Call(call) => call,
            Scalar::Column(column) => return Ok(Marked::new(scalar.clone(), self.of(column))),
            _ => return Ok(Marked::new(scalar.clone(), common(&scalar.data_type(), &[])?)),
        };
        let mut args = Vec::new();
        for arg in &call.args {
            let next = match arg.args().split_last().filter(|_| arg.op() == Some(Op::Lambda)) {
                None => self.marked(arg, parameters)?,
                Some((body, own)) => {
                    let mut within = parameters.to_vec();
                    for parameter in own {
                        let marks = common(&parameter.data_type(), &args)?;
                        within.push(Marked::new(parameter.clone(), marks));
                    }
                    let Marked { value, data_type, marks } = self.marked(body, &within)?;
                    Marked::new(
                        Scalar::call(Op::Lambda, [own, &[value]].concat(), data_type),
                        marks,
                    )
                }
            };
            args.push(next);
        }
        let marks = result_of(call, &args)?;
        Ok(Marked::new(calls::rewrite(call, &args, &marks)?, marks))
    }
}

fn result_of(call: &Call, args: &[Marked]) -> Result<Marks> {
    let of = |sources: &[Marked]| common(&call.data_type, sources);
    match call.op {
        Op::Struct => Ok(args.iter().flat_map(|arg| arg.marks.clone()).collect()),
        Op::Field(at) => {
            let fields = types::element_of(&args[0].data_type).unwrap_or(&args[0].data_type);
            Ok(split(fields, &args[0].marks)[at].1.to_vec())
        }
        Op::Cast | Op::TryCast
            if strings_in(&call.data_type) == args[0].marks.len()
                && call.data_type.is_nested() == args[0].data_type.is_nested() =>
        {
            Ok(args[0].marks.clone())
        }
        Op::Case | Op::Coalesce | Op::Comparable => of(args),
        Op::Function(function) => match function.name() {
            marker @ (EXPLICIT | IMPLICIT) => {
                let rank = if marker == EXPLICIT { Rank::Explicit } else { Rank::Implicit };
                let given = args[1].value.constant_str().unwrap_or_default();
                let mut names = given.split(',').filter(|name| !name.is_empty());
                let renamed =
                    |own: &Mark| Mark { name: names.next().unwrap_or(&own.name).into(), rank };
                Ok(args[0].marks.iter().map(renamed).collect())
            }
            "transform" | "zip_with" => of(&args[args.len() - 1..]),
            "format_string" | "filter" | "_held" => of(&args[..1]),
            _ if function.keeps_collation() => of(args),
            _ => of(&[]),
        },
        _ => of(&[]),
    }
}

impl Scalar {
    /// `self COLLATE name`
    pub(crate) fn collate(self, name: &str) -> Result<Self> {
        match self.data_type() {
            STRING | DataType::Null => Ok(self.cast(&STRING).marked(EXPLICIT, &[named(name)?])),
            other => {
                Err(SqlError::new(format!("COLLATE is for strings, not {}", types::name(&other))))
            }
        }
    }

    /// With the collations of this type, if it has any but that of bytes.
    pub fn collated_as(self, sql_type: &SqlType) -> Self {
        let is_plain = sql_type.collations().iter().all(|name| name == BINARY_COLLATION);
        if is_plain { self } else { self.marked_as(sql_type) }
    }

    pub(crate) fn marked_as(self, sql_type: &SqlType) -> Self {
        self.marked(IMPLICIT, &sql_type.collations())
    }

    /// The same value, with no collation but that of bytes.
    pub fn compared_by_bytes(self) -> Self {
        let names = vec![BINARY_COLLATION.into(); strings_in(&self.data_type())];
        self.marked(EXPLICIT, &names)
    }

    /// The value of a column. A query that reads the column may give it another collation.
    pub fn as_result(self) -> Self {
        let is_explicit = strings_in(&self.data_type()) > 0
            && self.any(&mut |part| part.function_name() == Some(EXPLICIT));
        if is_explicit { self.marked(IMPLICIT, &[]) } else { self }
    }

    pub fn names_collation(&self) -> bool {
        self.any(&mut |part| part.unmarked().is_some())
    }

    /// Without its markers. What depends on them must have been resolved.
    #[recursive]
    pub fn without_collations(&self) -> Self {
        self.replace(&mut |part| part.unmarked().map(Self::without_collations))
    }

    /// The type that its outermost marker gives it, if it has one.
    pub fn marked_type(&self) -> Option<SqlType> {
        let names = self.unmarked().and(self.args().get(1))?.constant_str()?;
        Some(
            SqlType::from_arrow(&self.data_type())
                .collated(names.split(',').filter(|name| !name.is_empty())),
        )
    }

    /// What it marks, if it is a marker.
    pub(crate) fn unmarked(&self) -> Option<&Self> {
        matches!(self.function_name()?, EXPLICIT | IMPLICIT).then(|| &self.args()[0])
    }

    fn marked(self, marker: &str, names: &[String]) -> Self {
        apply(marker, vec![self, Self::string(names.join(","))]).expect("it takes any value")
    }
}
