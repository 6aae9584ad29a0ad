//! Functions that yield rows: `explode` and its kin, `stack` and `range`.

use arrow::datatypes::DataType::{self, Int64};
use atoll_scalar::{Column, Dialect, Op, Result, Scalar, SqlError, apply};
use sqlparser::ast::{Expr, FunctionArg, Ident, ObjectName, Spanned, TableAlias, TableFactor};

use super::call::{Call, wrong_arguments};
use super::expr::{Clause, ExprScope};
use super::function_names::{GENERATORS, is_generator};
use super::pending::Pending;
use super::relation::{Field, Relation};
use super::values::{integer, struct_fields, tuple};
use super::{Binder, require_width};
use crate::Rel;

pub(super) struct Generator {
    pub(super) array: Scalar,
    position: Option<Column>,
    element: Column,
    outer: bool,
    /// What it yields, over the position and the element.
    pub(super) results: Vec<(String, Scalar)>,
}

impl Generator {
    pub(super) fn new(name: &str, args: Vec<Scalar>) -> Result<Self> {
        let types: Vec<_> = args.iter().map(Scalar::data_type).collect();
        let (array, spread) = match (name.trim_end_matches("_outer"), types.as_slice()) {
            ("stack", _) => (stacked(&args)?, true),
            ("json_tuple", _) => (json_fields(&args)?, true),
            ("variant_explode", [only])
                if atoll_scalar::holds_variant(only) && !only.is_nested() =>
            {
                (apply("_variant_entries", args)?, true)
            }
            ("variant_explode", _) => return Err(wrong_arguments(name, "a VARIANT", &args)),
            ("inline", [DataType::List(item)])
                if matches!(item.data_type(), DataType::Struct(_)) =>
            {
                (args[0].clone(), true)
            }
            ("inline", _) => return Err(wrong_arguments(name, "an array of structs", &args)),
            (_, [DataType::List(_)]) => (args[0].clone(), false),
            (_, [DataType::Map(..)]) => (apply("map_entries", args)?, true),
            _ => return Err(wrong_arguments(name, "an array or a map", &args)),
        };
        let DataType::List(item) = array.data_type() else {
            return Err(wrong_arguments(name, "an array", &[array]));
        };
        let position = (name.starts_with("pos") || name.starts_with("variant"))
            .then(|| Column::new("pos", DataType::Int32));
        let element = Column::new("col", item.data_type().clone());
        let mut values = struct_fields(&element.scalar())
            .filter(|_| spread)
            .unwrap_or_else(|| vec![("col".into(), element.scalar())]);
        if let Some((_, prefix)) =
            [("stack", "col"), ("json_tuple", "c")].iter().find(|(own, _)| name.starts_with(own))
        {
            values
                .iter_mut()
                .enumerate()
                .for_each(|(at, (name, _))| *name = format!("{prefix}{at}"));
        }
        let results = position
            .iter()
            .map(|position| ("pos".into(), position.scalar()))
            .chain(values)
            .collect();
        Ok(Self { array, position, element, outer: name.ends_with("_outer"), results })
    }

    pub(super) fn named(mut self, aliases: &[Ident]) -> Result<Self> {
        if let Some(first) = aliases.first() {
            require_width(aliases.len(), self.results.len())
                .map_err(|error| error.at(first.span))?;
        }
        self.results
            .iter_mut()
            .zip(aliases)
            .for_each(|((name, _), alias)| name.clone_from(&alias.value));
        Ok(self)
    }

    pub(super) fn over(&self, rel: &Rel) -> Rel {
        rel.unnest(self.array.clone(), self.position.clone(), self.element.clone(), self.outer)
    }

    /// `rel` with the results as columns, and their names.
    pub(super) fn relation(&self, rel: &Rel) -> Relation {
        let fields: Vec<_> = self
            .results
            .iter()
            .map(|(name, value)| Field::new(name, Column::new(name, value.data_type())))
            .collect();
        let items = fields
            .iter()
            .zip(&self.results)
            .map(|(field, (_, value))| (field.column.clone(), value.clone()));
        Relation {
            rel: self.over(rel).project(crate::passed(rel.columns()).chain(items)),
            fields,
            order: Vec::new(),
        }
    }
}

/// `stack(n, a, b, …)` as an array of n structs, padded with NULLs.
fn stacked(args: &[Scalar]) -> Result<Scalar> {
    let rows = args.first().and_then(integer).and_then(|rows| usize::try_from(rows).ok());
    let Some(rows) = rows.filter(|rows| (1..=10_000).contains(rows) && args.len() > 1) else {
        return Err(wrong_arguments("stack", "a constant number of rows, then their values", args));
    };
    let width = (args.len() - 1).div_ceil(rows);
    let value =
        |at: usize| args.get(at + 1).cloned().unwrap_or_else(|| Scalar::null(&DataType::Null));
    apply(
        "array",
        (0..rows)
            .map(|row| tuple((0..width).map(|at| value(row * width + at)).collect()))
            .collect(),
    )
}

/// `json_tuple(json, key, …)` as an array of one struct.
fn json_fields(args: &[Scalar]) -> Result<Scalar> {
    let wrong = || {
        wrong_arguments(
            "json_tuple",
            "a string of JSON, then constant keys without `'` or `?`",
            args,
        )
    };
    let [json, keys @ ..] = args else { return Err(wrong()) };
    let values = keys.iter().map(|key| match key {
        Scalar::Literal(key) if key.is_null() => Ok(Scalar::null(&DataType::Utf8View)),
        Scalar::Literal(key)
            if let Some(Some(key)) = key.try_as_str()
                && !key.contains(['\'', '?']) =>
        {
            apply("get_json_object", vec![json.clone(), Scalar::string(format!("$['{key}']"))])
        }
        _ => Err(wrong()),
    });
    let values = values.collect::<Result<Vec<_>>>()?;
    if values.is_empty() { Err(wrong()) } else { apply("array", vec![tuple(values)]) }
}

impl ExprScope<'_, '_> {
    /// The generator that `expr` is, if it is one.
    pub(super) fn generator(&mut self, expr: &Expr) -> Result<Option<Generator>> {
        let Expr::Function(function) = expr else { return Ok(None) };
        if !Call::name_of(&function.name).is_some_and(|name| is_generator(&name)) {
            return Ok(None);
        }
        let bound = Call::new(function)
            .and_then(|call| Generator::new(&call.name, self.arguments(&call.name, call.args)?));
        bound.map(Some).map_err(|error| error.at(function.name.span()))
    }
}

impl Binder<'_> {
    /// The arguments of Trino's UNNEST, whether it is WITH ORDINALITY, and its alias.
    pub(super) fn as_unnest<'f>(
        &self,
        factor: &'f TableFactor,
    ) -> Option<(&'f [FunctionArg], bool, Option<&'f TableAlias>)> {
        let TableFactor::Table { name, args: Some(args), with_ordinality, alias, .. } = factor
        else {
            return None;
        };
        let is_unnest = self.session.dialect == Dialect::Trino && Call::name_of(name)? == "unnest";
        is_unnest.then_some((&args.args, *with_ordinality, alias.as_ref()))
    }

    pub(super) fn unnest(
        &mut self,
        args: &[FunctionArg],
        with_ordinality: bool,
        outer: bool,
    ) -> Result<Relation> {
        let mut pending = Pending::default();
        let args =
            self.scope(&[], &mut pending, Clause::Row("UNNEST")).arguments("UNNEST", args)?;
        Ok(unnest(&args, with_ordinality, outer)?.relation(&pending.provide(&Rel::unit(), &args)?))
    }

    pub(super) fn table_function(
        &mut self,
        written: &ObjectName,
        args: &[FunctionArg],
    ) -> Result<Relation> {
        // LATERAL VIEW OUTER adds the suffix to any name.
        let name = Call::name_of(written)
            .filter(|name| name == "range" || is_generator(name.trim_end_matches("_outer")));
        let Some(name) = name else {
            let rows = self
                .call_table_function(written, args)
                .map_err(|error| error.at(written.span()))?;
            return rows.ok_or_else(|| not_a_generator(written).at(written.span()));
        };
        let mut pending = Pending::default();
        let args = self
            .scope(&[], &mut pending, Clause::Row("a table function"))
            .arguments(&name, args)?;
        let rel = pending.provide(&Rel::unit(), &args)?;
        let made = if name == "range" {
            range(&args)
        } else {
            Generator::new(&name, args).map(|generator| generator.relation(&rel))
        };
        made.map_err(|error| error.at(written.span()))
    }
}

fn not_a_generator(written: &dyn std::fmt::Display) -> SqlError {
    SqlError::new(format!("`{written}` is not a table function"))
        .with_help(format!("those are range, {}", GENERATORS.join(", ")))
}

/// The numbers come in blocks, so that no array holds them all.
fn range(args: &[Scalar]) -> Result<Relation> {
    const BLOCK: i64 = 8192;
    let whole = |arg: &Scalar| {
        integer(&if arg.data_type().is_numeric() { arg.clone().cast(&Int64) } else { arg.clone() })
    };
    let (start, end, step) = match args.iter().map(whole).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[end]) => (0, end, 1),
        Some(&[start, end]) => (start, end, 1),
        Some(&[start, end, step] | &[start, end, step, _]) if step != 0 => (start, end, step),
        _ => {
            return Err(wrong_arguments(
                "range",
                "constant integers: [start,] end [, a step that is not 0]",
                args,
            ));
        }
    };
    let span = (i128::from(end) - i128::from(start)) * i128::from(step.signum());
    let last = i64::try_from((span - 1).div_euclid(i128::from(step).abs()))
        .map_err(|_| SqlError::new("the range is too long"))?;
    let [id, block, index] =
        ["id", "block", "index"].map(|name| Column::new(name, DataType::Int64));
    if last < 0 {
        return Ok(Relation::of(Rel::empty(&[id])));
    }
    let number = Scalar::bigint;
    let arithmetic = |op, a, b| Scalar::call(op, vec![a, b], DataType::Int64);
    let block_end =
        apply("least", vec![arithmetic(Op::Add, block.scalar(), number(BLOCK - 1)), number(last)])?;
    let indexes = Rel::unit()
        .unnest(
            apply("sequence", vec![number(0), number(last), number(BLOCK)])?,
            None,
            block.clone(),
            false,
        )
        .unnest(apply("sequence", vec![block.scalar(), block_end])?, None, index.clone(), false);
    let value =
        arithmetic(Op::Add, number(start), arithmetic(Op::Multiply, index.scalar(), number(step)));
    Ok(Relation::of(indexes.project([(id, value)])))
}

/// UNNEST: several arrays side by side, with a map as two columns and a row as one for each field.
fn unnest(args: &[Scalar], with_ordinality: bool, outer: bool) -> Result<Generator> {
    let arrays = args.iter().map(|arg| match arg.data_type() {
        DataType::List(_) => Ok(arg.clone()),
        DataType::Map(..) => apply("map_entries", vec![arg.clone()]),
        _ => Err(wrong_arguments("UNNEST", "arrays and maps", args)),
    });
    let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
    let is_zipped = arrays.len() > 1;
    let array = match arrays.len() {
        0 => return Err(SqlError::new("UNNEST needs an array or a map")),
        1 => arrays.remove(0),
        _ => {
            let or_empty = |array: Scalar| {
                Ok(array.clone().or_else(apply("array", Vec::new())?.cast(&array.data_type())))
            };
            apply("arrays_zip", arrays.into_iter().map(or_empty).collect::<Result<_>>()?)?
        }
    };
    let name = format!(
        "{}explode{}",
        if with_ordinality { "pos" } else { "" },
        if outer { "_outer" } else { "" }
    );
    let mut generator = Generator::new(&name, vec![array.fold()])?;
    let spread = |(_, value): (String, Scalar)| {
        struct_fields(&value).unwrap_or_else(|| vec![("col".into(), value)])
    };
    let mut values = generator.results.split_off(usize::from(with_ordinality));
    for _ in 0..=usize::from(is_zipped) {
        values = values.into_iter().flat_map(spread).collect();
    }
    for (_, position) in generator.results {
        values.push((
            "ordinality".into(),
            apply("+", vec![position.cast(&Int64), Scalar::bigint(1)])?,
        ));
    }
    generator.results = values;
    Ok(generator)
}
