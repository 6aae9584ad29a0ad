//! A plan with the names by which a query can refer to its columns.

use atoll_scalar::{Column, Result, Scalar, SqlError};
use itertools::Itertools;
use sqlparser::ast::{Ident, TableAlias};
use sqlparser::tokenizer::Span;

use super::{require_width, same_name};
use crate::{Rel, SortKey};

#[derive(Clone)]
pub(super) struct Relation {
    pub(super) rel: Rel,
    pub(super) fields: Vec<Field>,
    /// The order that an ORDER BY left it in, for as long as nothing mixes its rows.
    pub(super) order: Vec<SortKey>,
}

#[derive(Clone)]
pub(super) struct Field {
    /// The table's name or alias; any tail of it qualifies the column.
    pub(super) table: Vec<String>,
    pub(super) name: String,
    pub(super) column: Column,
    /// Left out of `*`. If it has a table, as one that USING has merged away does, it is found only
    /// by that; and otherwise only if nothing else is.
    pub(super) hidden: bool,
}

impl Field {
    pub(super) fn new(name: &str, column: Column) -> Self {
        Self { table: Vec::new(), name: name.into(), column, hidden: false }
    }

    pub(super) fn is_in(&self, qualifier: &[Ident]) -> bool {
        qualifier.len() <= self.table.len()
            && self
                .table
                .iter()
                .rev()
                .zip(qualifier.iter().rev())
                .all(|(own, given)| same_name(own, &given.value))
    }
}

impl Relation {
    /// Names each column by its label.
    pub(super) fn of(rel: Rel) -> Self {
        let fields =
            rel.columns().iter().map(|column| Field::new(column.name(), column.clone())).collect();
        Self { rel, fields, order: Vec::new() }
    }

    pub(super) fn visible(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.hidden)
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        self.visible().map(|field| field.column.clone()).collect()
    }

    /// One more use of a shared plan, under columns of its own.
    pub(super) fn fresh_copy(&self) -> Self {
        let rel = self.rel.fresh_copy();
        let twin = |column: &Column| {
            let at = self.rel.columns().iter().position(|own| own == column);
            at.map_or_else(|| column.clone(), |at| rel.columns()[at].clone())
        };
        let fields = self
            .fields
            .iter()
            .map(|field| Field { column: twin(&field.column), ..field.clone() })
            .collect();
        let order = self
            .order
            .iter()
            .map(|key| SortKey { column: twin(&key.column), ..key.clone() })
            .collect();
        Self { rel, fields, order }
    }

    pub(super) fn named(mut self, table: &[String], columns: &[String]) -> Result<Self> {
        self.fields.retain(|field| !field.hidden);
        if !columns.is_empty() {
            require_width(columns.len(), self.fields.len())?;
        }
        self.fields.iter_mut().for_each(|field| field.table = table.to_vec());
        self.fields.iter_mut().zip(columns).for_each(|(field, name)| field.name.clone_from(name));
        Ok(self)
    }

    pub(super) fn aliased(self, alias: Option<&TableAlias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        let columns: Vec<_> =
            alias.columns.iter().map(|column| column.name.value.clone()).collect();
        self.named(std::slice::from_ref(&alias.name.value), &columns)
            .map_err(|error| error.at(alias.name.span))
    }
}

/// Finds `table.column.field…` among the fields, preferring the longest qualifier.
pub(super) fn resolve(fields: &[Field], parts: &[Ident]) -> Result<Option<Scalar>> {
    for length in (0..parts.len()).rev() {
        let (qualifier, name) = (&parts[..length], &parts[length]);
        let mut found: Vec<_> = fields
            .iter()
            .filter(|field| same_name(&field.name, &name.value) && field.is_in(qualifier))
            .filter(|field| !(field.hidden && qualifier.is_empty() && !field.table.is_empty()))
            .collect();
        if found.iter().any(|field| !field.hidden) {
            found.retain(|field| !field.hidden);
        }
        match found.iter().unique_by(|field| &field.column).collect::<Vec<_>>().as_slice() {
            [] => {}
            [field] => return descend(field.column.scalar(), &parts[length + 1..]).map(Some),
            several => {
                let choices =
                    several.iter().map(|field| field.table.iter().chain([&field.name]).join("."));
                let error = SqlError::new(format!("the column `{}` is ambiguous", name.value))
                    .at(span(parts));
                return Err(
                    error.with_help(format!("it could be `{}`", { choices }.join("` or `")))
                );
            }
        }
    }
    Ok(None)
}

pub(super) fn descend(value: Scalar, path: &[Ident]) -> Result<Scalar> {
    path.iter().try_fold(value, |value, part| {
        atoll_scalar::field(value, &part.value).map_err(|e| e.at(part.span))
    })
}

pub(super) fn unknown_column(fields: &[Field], parts: &[Ident]) -> SqlError {
    let [qualifier @ .., name] = parts else { return SqlError::new("a name is empty") };
    let candidates: Vec<_> = fields.iter().filter(|field| field.is_in(qualifier)).collect();
    if let ([], Some(table)) = (candidates.as_slice(), qualifier.last()) {
        let known =
            fields.iter().flat_map(|field| field.table.last().into_iter().chain([&field.name]));
        return SqlError::new(format!(
            "no table or column `{}` in this query",
            qualifier.iter().map(|p| &p.value).join(".")
        ))
        .at(span(qualifier))
        .suggesting(&table.value, known);
    }
    let tables = candidates
        .iter()
        .map(|field| field.table.join("."))
        .filter(|table| !table.is_empty())
        .unique();
    let place = match { tables }.join("`, `") {
        tables if tables.is_empty() => tables,
        tables => format!(" in `{tables}`"),
    };
    SqlError::new(format!("no column `{}`{place}", name.value))
        .at(name.span)
        .suggesting(&name.value, candidates.iter().map(|field| &field.name))
}

pub(super) fn span(parts: &[Ident]) -> Span {
    Span::union_iter(parts.iter().map(|part| part.span))
}
