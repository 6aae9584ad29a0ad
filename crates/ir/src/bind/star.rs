//! What `*` stands for, and what EXCEPT takes out of it.

use atoll_scalar::{Result, Scalar, SqlError, apply};
use recursive::recursive;
use sqlparser::ast::{ExcludeSelectItem, Ident, ObjectName, WildcardAdditionalOptions};

use super::expr::ExprScope;
use super::relation::{Field, span, unknown_column};
use super::same_name;
use super::select::Items;
use super::values::struct_fields;

impl ExprScope<'_, '_> {
    /// The columns of `*` or `t.*`, or the fields of `s.*`.
    pub(super) fn star(&mut self, qualifier: Option<&ObjectName>) -> Result<Items> {
        let parts = qualifier.map(identifiers).unwrap_or_default();
        let columns = |fields: &[Field]| {
            let chosen = fields
                .iter()
                .filter(|field| if parts.is_empty() { !field.hidden } else { field.is_in(&parts) });
            let columns: Items =
                chosen.map(|field| (field.name.clone(), field.column.scalar())).collect();
            (!columns.is_empty()).then_some(columns)
        };
        if let Some(columns) = columns(self.fields) {
            return Ok(columns);
        }
        if parts.is_empty() {
            return Err(SqlError::new("`*` needs a FROM clause"));
        }
        let value = match self.name(&parts) {
            Ok(value) => value.ok_or_else(|| unknown_column(self.fields, &parts))?,
            Err(error) => {
                return self
                    .binder
                    .outer
                    .iter()
                    .rev()
                    .find_map(|fields| columns(fields))
                    .ok_or(error);
            }
        };
        struct_fields(&value).ok_or_else(|| {
            SqlError::new("only a table or a struct can be expanded by `.*`").at(span(&parts))
        })
    }

    /// The items of a `*`, less those after EXCEPT, and with those that a pipe's SET replaces.
    pub(super) fn amend(
        &mut self,
        mut items: Items,
        options: &WildcardAdditionalOptions,
    ) -> Result<Items> {
        let plain = options
            .opt_except
            .iter()
            .flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements));
        let mut paths: Vec<_> = plain.map(|name| vec![name.clone()]).collect();
        if let Some(ExcludeSelectItem::Multiple(names)) = &options.opt_exclude {
            paths.extend(names.iter().map(identifiers));
        }
        for path in paths {
            let in_table = (1..path.len()).rev().find_map(|at| {
                let is_meant = |field: &&Field| {
                    field.is_in(&path[..at]) && same_name(&field.name, &path[at].value)
                };
                Some((at, self.fields.iter().find(is_meant)?.column.scalar()))
            });
            let (at, column) = in_table.unzip();
            items = without(items, &path[at.unwrap_or(0)..], column.as_ref())?;
        }
        for replacement in options.opt_replace.iter().flat_map(|list| &list.items) {
            let name = &replacement.column_name;
            self.name(std::slice::from_ref(name))?;
            let value = self.bind(&replacement.expr)?;
            items
                .iter_mut()
                .filter(|(own, _)| same_name(own, &name.value))
                .for_each(|(_, old)| *old = value.clone());
        }
        Ok(items)
    }
}

fn identifiers(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

/// The items, less the one or the field within it that the path names. If `only` is given, other
/// items of the same name stay.
#[recursive]
fn without(items: Items, path: &[Ident], only: Option<&Scalar>) -> Result<Items> {
    let [name, within @ ..] = path else { return Ok(items) };
    let is_meant = |(own, value): &(String, Scalar)| {
        same_name(own, &name.value) && only.is_none_or(|only| only == value)
    };
    if !items.iter().any(is_meant) {
        let error = SqlError::new(format!("no column `{}` to leave out", name.value)).at(name.span);
        return Err(error.suggesting(&name.value, items.iter().map(|(name, _)| name)));
    }
    let mut kept = Items::new();
    for item in items {
        if !is_meant(&item) {
            kept.push(item);
        } else if !within.is_empty() {
            let fields =
                without(struct_fields(&item.1).unwrap_or_default(), within, None)?.into_iter();
            let args = fields.flat_map(|(name, value)| [Scalar::string(name), value]);
            kept.push((item.0, apply("named_struct", args.collect())?));
        }
    }
    Ok(kept)
}
