//! One row of the function table.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::Function;
use super::signature::Signature;
use super::size::{self, Estimate};
use crate::bind::bind_definition;
use crate::eval::lambda::Closure;
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::{Dialect, Op, Result, Scalar, SqlError};

/// The template of a target that has the function under the same name, with the same meaning.
pub(super) const SAME: &str = "$0($*)";

type Typing = fn(&[Scalar]) -> Result<DataType>;
type Total = for<'a> fn(&Row<'a>) -> Value<'a>;
type Partial = for<'a> fn(&Row<'a>) -> Outcome<Value<'a>>;

#[derive(Clone, Copy)]
enum Body {
    /// Spark SQL that takes the call's place when it is bound.
    Sql(&'static str),
    /// Code that does the same.
    Built(fn(Vec<Scalar>) -> Result<Scalar>),
    Total(Total),
    Partial(Partial),
    Lenient(Partial),
    Arrays(fn(&Args) -> Outcome<ArrayRef>),
    Higher(fn(&Args, &Closure) -> Outcome<ArrayRef>),
}

/// SQL in which `$0` is the function's name, `$1` its first argument, `$*` all of them and `$T` its
/// result type.
#[derive(Clone, Copy)]
enum Template {
    Fixed(&'static str),
    /// For a target that needs different SQL for different arguments.
    Fitted(fn(&[Scalar]) -> String),
    /// For one that can express only some calls.
    Chosen(fn(&[Scalar]) -> Option<String>),
}

pub(crate) struct Entry {
    pub(super) family: &'static str,
    pub(super) signature: Signature,
    pub(super) kernel: Kernel,
    pub(super) templates: Templates,
    pub(crate) is_volatile: bool,
}

pub(super) struct Kernel {
    body: Body,
    typing: Option<Typing>,
    shortcut: fn(&Args) -> Option<ArrayRef>,
    is_safe: fn(&[Scalar]) -> bool,
    sees_nulls: bool,
    may_be_huge: bool,
    size: Option<Estimate>,
}

pub(super) struct Templates {
    spark: Option<Template>,
    duckdb: Option<Template>,
    trino: Option<Template>,
}

/// Starts an entry. See [`Signature`] for the notation.
pub(super) fn def(signature: &'static str) -> Entry {
    Entry {
        family: "",
        signature: Signature(signature),
        kernel: Kernel {
            body: Body::Sql(""),
            typing: None,
            shortcut: |_| None,
            is_safe: |_| false,
            sees_nulls: false,
            may_be_huge: false,
            size: None,
        },
        templates: Templates { spark: Some(Template::Fixed(SAME)), duckdb: None, trino: None },
        is_volatile: false,
    }
}

/// How an entry is written.
impl Entry {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// It is short for this Spark SQL, with `$1` for the first argument and `*` for all of them.
    pub(super) fn means(self, sql: &'static str) -> Self {
        self.with(|entry| entry.kernel.body = Body::Sql(sql))
    }

    /// It is short for whatever this builds.
    pub(super) fn builds(self, build: fn(Vec<Scalar>) -> Result<Scalar>) -> Self {
        self.with(|entry| entry.kernel.body = Body::Built(build))
    }

    /// A kernel for one row that cannot fail.
    pub(super) fn total(self, kernel: Total) -> Self {
        self.with(|entry| entry.kernel.body = Body::Total(kernel)).safe()
    }

    /// A kernel for one row that can fail.
    pub(super) fn partial(self, kernel: Partial) -> Self {
        self.with(|entry| entry.kernel.body = Body::Partial(kernel))
    }

    /// A kernel for one row whose failures become NULL.
    pub(super) fn lenient(self, kernel: Partial) -> Self {
        self.with(|entry| entry.kernel.body = Body::Lenient(kernel)).safe()
    }

    /// A kernel for whole arrays.
    pub(super) fn arrays(self, kernel: fn(&Args) -> Outcome<ArrayRef>) -> Self {
        self.with(|entry| entry.kernel.body = Body::Arrays(kernel))
    }

    /// A kernel that calls a lambda.
    pub(super) fn higher(self, kernel: fn(&Args, &Closure) -> Outcome<ArrayRef>) -> Self {
        self.with(|entry| entry.kernel.body = Body::Higher(kernel))
    }

    /// A faster way to the kernel's answers, which may decline a batch.
    pub(super) fn shortcut(self, shortcut: fn(&Args) -> Option<ArrayRef>) -> Self {
        self.with(|entry| entry.kernel.shortcut = shortcut)
    }

    /// Checks the arguments further, and gives the result type.
    pub(super) fn typed(self, typing: Typing) -> Self {
        self.with(|entry| entry.kernel.typing = Some(typing))
    }

    /// The kernel is also called for NULL arguments, which otherwise give NULL.
    pub(super) fn sees_nulls(self) -> Self {
        self.with(|entry| entry.kernel.sees_nulls = true)
    }

    pub(super) fn safe(self) -> Self {
        self.safe_when(|_| true)
    }

    /// It cannot fail on any row if its arguments pass this test.
    pub(super) fn safe_when(self, test: fn(&[Scalar]) -> bool) -> Self {
        self.with(|entry| entry.kernel.is_safe = test)
    }

    pub(super) fn volatile(self) -> Self {
        self.with(|entry| entry.is_volatile = true)
    }

    /// Its result should not become a literal in a plan.
    pub(super) fn huge(self) -> Self {
        self.with(|entry| entry.kernel.may_be_huge = true)
    }

    /// Its result grows with an argument's value, so it has a limit.
    pub(super) fn sized(self, estimate: Estimate) -> Self {
        self.with(|entry| entry.kernel.size = Some(estimate))
    }

    pub(super) fn spark(self, sql: &'static str) -> Self {
        self.with(|entry| entry.templates.spark = Some(Template::Fixed(sql)))
    }

    /// No target has it, not even Spark.
    pub(super) fn only_here(self) -> Self {
        self.with(|entry| entry.templates.spark = None)
    }

    pub(super) fn duckdb(self, sql: &'static str) -> Self {
        self.with(|entry| entry.templates.duckdb = Some(Template::Fixed(sql)))
    }

    pub(super) fn trino(self, sql: &'static str) -> Self {
        self.with(|entry| entry.templates.trino = Some(Template::Fixed(sql)))
    }

    /// One template for DuckDB and Trino.
    pub(super) fn both(self, sql: &'static str) -> Self {
        self.duckdb(sql).trino(sql)
    }

    pub(super) fn duckdb_by(self, fit: fn(&[Scalar]) -> String) -> Self {
        self.with(|entry| entry.templates.duckdb = Some(Template::Fitted(fit)))
    }

    pub(super) fn trino_by(self, fit: fn(&[Scalar]) -> String) -> Self {
        self.with(|entry| entry.templates.trino = Some(Template::Fitted(fit)))
    }

    pub(super) fn spark_with(self, choose: fn(&[Scalar]) -> Option<String>) -> Self {
        self.with(|entry| entry.templates.spark = Some(Template::Chosen(choose)))
    }

    pub(super) fn duckdb_with(self, choose: fn(&[Scalar]) -> Option<String>) -> Self {
        self.with(|entry| entry.templates.duckdb = Some(Template::Chosen(choose)))
    }

    pub(super) fn trino_with(self, choose: fn(&[Scalar]) -> Option<String>) -> Self {
        self.with(|entry| entry.templates.trino = Some(Template::Chosen(choose)))
    }

    pub(super) fn both_with(self, choose: fn(&[Scalar]) -> Option<String>) -> Self {
        self.duckdb_with(choose).trino_with(choose)
    }
}

/// How an entry is used.
impl Entry {
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.signature.names()
    }

    pub(super) fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    /// The call, given arguments that fit the signature.
    pub(super) fn call(
        &self,
        function: Function,
        args: Vec<Scalar>,
        result: Option<DataType>,
    ) -> Result<Scalar> {
        let data_type = match (self.kernel.body, self.kernel.typing) {
            (Body::Sql(sql), _) => return bind_definition(sql, &args),
            (Body::Built(build), _) => return build(args),
            (_, Some(typing)) => typing(&args)?,
            (_, None) => result
                .ok_or_else(|| SqlError::new(format!("`{}` has no result type", self.name())))?,
        };
        Ok(Scalar::call(Op::Function(function), args, data_type))
    }

    /// Whether binding replaces it with other calls.
    pub(super) fn is_shorthand(&self) -> bool {
        matches!(self.kernel.body, Body::Sql(_) | Body::Built(_))
    }

    pub(crate) fn can_fail(&self, args: &[Scalar]) -> bool {
        !(self.kernel.is_safe)(args)
    }

    pub(crate) fn may_fold(&self) -> bool {
        !self.is_volatile && !self.kernel.may_be_huge
    }

    pub(crate) fn run(&self, args: &Args, closure: Option<&Closure>) -> Outcome<ArrayRef> {
        let bytes = self.kernel.size.map_or(Ok(0), |of| size::check(self.name(), args, of))?;
        if let Some(result) = (self.kernel.shortcut)(args) {
            return Ok(result);
        }
        // As values they are twice as large, and they are then copied.
        args.require(3 * bytes)?;
        let map = if self.kernel.sees_nulls { Args::map } else { Args::map_present };
        match (self.kernel.body, closure) {
            (Body::Total(kernel), _) => map(args, &|row| Ok(kernel(row))),
            (Body::Partial(kernel), _) => map(args, &kernel),
            (Body::Lenient(kernel), _) => map(args, &|row| Ok(kernel(row).unwrap_or_default())),
            (Body::Arrays(kernel), _) => kernel(args),
            (Body::Higher(kernel), Some(closure)) => kernel(args, closure),
            _ => fail!("`{}` has no kernel", self.name()),
        }
    }

    fn slot(&self, dialect: Dialect) -> Option<Template> {
        match dialect {
            Dialect::Spark | Dialect::Hive => self.templates.spark,
            Dialect::DuckDb => self.templates.duckdb,
            Dialect::Trino => self.templates.trino,
        }
    }

    /// Whether the target can express every call (`Some(true)`), only some, or none.
    pub(super) fn coverage(&self, dialect: Dialect) -> Option<bool> {
        self.slot(dialect).map(|template| !matches!(template, Template::Chosen(_)))
    }

    pub(crate) fn template(&self, dialect: Dialect, args: &[Scalar]) -> Option<String> {
        match self.slot(dialect)? {
            Template::Fixed(sql) => Some(sql.to_owned()),
            Template::Fitted(fit) => Some(fit(args)),
            Template::Chosen(choose) => choose(args),
        }
    }
}
