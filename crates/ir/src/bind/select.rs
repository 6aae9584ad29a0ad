//! One SELECT. Its clauses are first read, over the columns of FROM, and then planned in the order
//! in which SQL evaluates them: WHERE, GROUP BY, HAVING, windows, QUALIFY, the select list,
//! DISTINCT, ORDER BY.

use atoll_scalar::{Column, Dialect, Result, Scalar, Scope, SqlError};
use itertools::Itertools;
use sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, OrderBy, OrderByKind, SelectItem,
    SelectItemQualifiedWildcardKind, Spanned, Value,
};

use super::expr::{Clause, ExprScope, Prefer};
use super::generator::Generator;
use super::group_by::GroupBy;
use super::grouping::group;
use super::naming::{default_name, is_name};
use super::operands::{Materialized, Ordering};
use super::pending::Pending;
use super::relation::{Field, Relation};
use super::values::struct_fields;
use super::{Binder, same_name, unsupported};
use crate::Rel;
use crate::syntax::KEEPS_TABLES;

pub(super) type Items = Vec<(String, Scalar)>;

/// In GROUP BY and ORDER BY this word means the whole select list, unless a column has it as its
/// name.
const ALL: &str = "all";

/// The clauses that are evaluated after GROUP BY.
#[derive(Default)]
struct Clauses {
    items: Items,
    generators: Vec<Generator>,
    having: Option<Scalar>,
    qualify: Option<Scalar>,
    order: Vec<Ordering>,
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: Option<&OrderBy>,
    ) -> Result<Relation> {
        let mut input = self.from(&select.from)?;
        if let Some(condition) = &select.selection {
            let mut pending = Pending::default();
            let condition = self
                .scope(&input.fields, &mut pending, Clause::Row("WHERE"))
                .condition(condition)?;
            input.rel = pending.filter(&input.rel, condition.conjuncts())?;
        }

        let mut pending = Pending::default();
        pending.time_window = self.time_window(&mut input, select)?;
        let (mut rel, fields) = (input.rel, input.fields.as_slice());
        pending.aggregates.input_order = input.order.iter().map(Ordering::from).collect();
        self.scope(fields, &mut pending, Clause::Result).name_windows(&select.named_window)?;
        let mut clauses = Clauses::default();
        let is_trino = self.session.dialect == Dialect::Trino;
        for item in &select.projection {
            let earlier = if is_trino { &[] } else { clauses.items.as_slice() };
            let scope = self
                .scope(fields, &mut pending, Clause::Result)
                .with_aliases(earlier, Prefer::Columns);
            let (mut items, generator) = select_item(scope, item)?;
            if is_trino && matches!(item, SelectItem::UnnamedExpr(expr) if !is_name(expr)) {
                items
                    .iter_mut()
                    .for_each(|(name, _)| *name = format!("_col{}", clauses.items.len()));
            }
            clauses.items.extend(items);
            clauses.generators.extend(generator);
        }
        let group_by = self.group_by(&select.group_by, fields, &mut pending, &clauses.items)?;
        let group_by = GroupBy { totals_nothing: is_trino, ..group_by };
        if let Some(having) = &select.having {
            // A name means a key before it means an alias, and an alias before any other column.
            let is_key = |name: &str| {
                fields
                    .iter()
                    .any(|f| same_name(&f.name, name) && group_by.keys.contains(&f.column.scalar()))
            };
            let aliases: Items =
                clauses.items.iter().filter(|(name, _)| !is_key(name)).cloned().collect();
            let scope = self.scope(fields, &mut pending, Clause::Group("HAVING"));
            clauses.having = Some(scope.with_aliases(&aliases, Prefer::Aliases).condition(having)?);
        }
        if let Some(qualify) = &select.qualify {
            let prefer =
                if pending.aggregates.is_empty() { Prefer::Columns } else { Prefer::Aliases };
            let scope = self.scope(fields, &mut pending, Clause::Result);
            clauses.qualify = Some(scope.with_aliases(&clauses.items, prefer).condition(qualify)?);
        }
        let distinct = matches!(select.distinct, Some(Distinct::Distinct));
        if let Some(order_by) = order_by {
            let is_grouped = !group_by.keys.is_empty() || !pending.aggregates.is_empty();
            let is_kept = |field: &&Field| {
                !distinct && (!is_grouped || group_by.keys.contains(&field.column.scalar()))
            };
            let has_column_all =
                fields.iter().filter(is_kept).any(|field| same_name(&field.name, ALL));
            let scope = self
                .scope(fields, &mut pending, Clause::Result)
                .with_aliases(&clauses.items, Prefer::Aliases);
            clauses.order = order(scope, order_by, has_column_all)?;
        }

        if !group_by.keys.is_empty()
            || group_by.sets.is_some()
            || clauses.having.is_some()
            || !pending.aggregates.is_empty()
        {
            rel = clauses.group(&rel, &group_by, &mut pending, fields)?;
        } else if order_by.is_none() && !distinct {
            clauses.order = input.order.iter().map(Ordering::from).collect();
        }
        let kept =
            fields.iter().filter(|field| select.flavor == KEEPS_TABLES && !field.table.is_empty());
        let shown = clauses.items.len();
        clauses.items.extend(kept.clone().map(|field| (field.name.clone(), field.column.scalar())));
        let mut result = clauses
            .plan(&rel, &pending, distinct)
            .map_err(|error| error.at(select.select_token.0.span))?;
        for (field, original) in result.fields[shown..].iter_mut().zip(kept) {
            (field.table, field.hidden) = (original.table.clone(), true);
        }
        Ok(result)
    }

    /// ORDER BY on something other than a SELECT.
    pub(super) fn sorted(&mut self, input: Relation, order_by: &OrderBy) -> Result<Relation> {
        let items: Items =
            input.visible().map(|field| (field.name.clone(), field.column.scalar())).collect();
        let mut pending = Pending::default();
        let scope = self
            .scope(&input.fields, &mut pending, Clause::Row("this ORDER BY"))
            .with_aliases(&items, Prefer::Aliases);
        let order = order(scope, order_by, false)?;
        Clauses { items, order, ..Clauses::default() }.plan(&input.rel, &pending, false)
    }

    fn group_by(
        &mut self,
        written: &GroupByExpr,
        fields: &[Field],
        pending: &mut Pending,
        items: &Items,
    ) -> Result<GroupBy> {
        let names =
            fields.iter().map(|field| &field.name).chain(items.iter().map(|(name, _)| name));
        match written {
            GroupByExpr::All(modifiers) if { names }.any(|name| same_name(name, ALL)) => {
                let column =
                    GroupByExpr::Expressions(vec![Expr::Identifier(ALL.into())], modifiers.clone());
                self.group_by(&column, fields, pending, items)
            }
            GroupByExpr::All(modifiers) if modifiers.is_empty() => {
                let mut group_by = GroupBy::default();
                for (_, value) in items.iter().filter(|(_, value)| !pending.is_grouped(value)) {
                    group_by.add(value.clone());
                }
                Ok(group_by)
            }
            GroupByExpr::All(modifiers) => {
                Err(unsupported(format!("GROUP BY ALL {}", modifiers[0])))
            }
            GroupByExpr::Expressions(keys, modifiers) => {
                GroupBy::bind(keys, modifiers, &mut |key| match ordinal(key, items)? {
                    Some(item) if pending.is_grouped(&item) => {
                        Err(SqlError::new(format!("GROUP BY {key} names an aggregate or a window"))
                            .at(key.span()))
                    }
                    Some(item) => Ok(item),
                    None => self
                        .scope(fields, pending, Clause::Row("GROUP BY"))
                        .with_aliases(items, Prefer::Columns)
                        .bind(key),
                })
            }
        }
    }
}

impl Clauses {
    /// Groups `rel`, and rewrites the clauses over the groups.
    fn group(
        &mut self,
        rel: &Rel,
        by: &GroupBy,
        pending: &mut Pending,
        fields: &[Field],
    ) -> Result<Rel> {
        let (grouped, meanings) = group(rel, by, pending)?;
        let mut ungrouped = None;
        let is_lost =
            |column: &Column| rel.columns().contains(column) && !grouped.columns().contains(column);
        let over_keys = |scalar: &Scalar, is_same: fn(&Scalar, &Scalar) -> bool| {
            let meaning = |part: &Scalar| {
                meanings
                    .iter()
                    .find(|(known, _)| is_same(known, part))
                    .map(|(_, meaning)| meaning.clone())
            };
            // A literal that is a key means that key only as a whole item.
            meaning(scalar).unwrap_or_else(|| {
                scalar.replace(&mut |part| {
                    meaning(part).filter(|_| !matches!(part, Scalar::Literal(_)))
                })
            })
        };
        // `b + a` means the key `a + b`, unless it has the same value as it stands.
        let mut rewrite = |scalar: &Scalar| match over_keys(scalar, Scalar::eq) {
            as_written if by.sets.is_none() && !as_written.columns().iter().any(is_lost) => {
                as_written
            }
            _ => over_keys(scalar, Scalar::is_equivalent),
        };
        pending.rewrite(&mut rewrite);
        let items = self.items.iter_mut().map(|(_, value)| value);
        let arrays = self.generators.iter_mut().map(|generator| &mut generator.array);
        let order = self.order.iter_mut().map(|key| &mut key.value);
        for value in
            items.chain(arrays).chain(order).chain(&mut self.having).chain(&mut self.qualify)
        {
            *value = rewrite(value);
            let read = pending.inputs(value).into_iter();
            ungrouped = ungrouped.or({ read }.find(is_lost));
        }
        let Some(column) = ungrouped else { return Ok(grouped) };
        let name = fields
            .iter()
            .find(|field| field.column == column)
            .map_or(column.name(), |field| &field.name);
        Err(SqlError::new(format!(
            "the column `{name}` is neither in GROUP BY nor inside an aggregate"
        ))
        .at(pending.place_of(&column))
        .with_help(format!("add it to GROUP BY, or take `any_value({name})`")))
    }

    fn plan(self, rel: &Rel, pending: &Pending, distinct: bool) -> Result<Relation> {
        let mut rel =
            pending.filter(rel, self.having.iter().flat_map(Scalar::conjuncts).collect())?;
        let values = || {
            self.items.iter().map(|(_, value)| value).chain(self.order.iter().map(|key| &key.value))
        };
        let arrays = || self.generators.iter().map(|generator| &generator.array);
        if let Some(qualify) = &self.qualify {
            // Every window sees the rows that QUALIFY is about to remove.
            let read =
                values().chain(arrays()).chain([qualify]).flat_map(|value| pending.inputs(value));
            let windows: Vec<_> = read
                .map(|column| column.scalar())
                .filter(|column| pending.is_grouped(column))
                .collect();
            rel = pending.filter(&pending.provide(&rel, &windows)?, qualify.conjuncts())?;
        }
        rel = pending.provide(&rel, values().chain(arrays()))?;
        rel = self.generators.iter().fold(rel, |rel, generator| generator.over(&rel));

        let mut made: Vec<(Column, Scalar)> = Vec::new();
        for (name, value) in &self.items {
            let value = if distinct { value.clone().into_grouping_key() } else { value.clone() };
            let value = value.as_result();
            let kept = value.as_column().filter(|c| {
                c.name() == name
                    && rel.columns().contains(c)
                    && made.iter().all(|(own, _)| own != *c)
            });
            made.push((kept.cloned().unwrap_or_else(|| Column::holding(name, &value)), value));
        }
        let columns: Vec<_> = made.iter().map(|(column, _)| column.clone()).collect();
        let of_item = |part: &Scalar| {
            self.items.iter().position(|(_, value)| value == part).map(|at| columns[at].scalar())
        };
        let order = self
            .order
            .iter()
            .map(|key| Ordering { value: key.value.replace(&mut { of_item }), ..key.clone() });
        let order: Vec<_> = order.collect();
        let hidden = order.iter().flat_map(|key| key.value.columns()).unique();
        let hidden: Vec<_> = hidden
            .filter(|column| rel.columns().contains(column) && !columns.contains(column))
            .collect();
        if let Some(column) = hidden.first().filter(|_| distinct) {
            let message = format!(
                "with DISTINCT, ORDER BY can use only the select list, which lacks `{}`",
                column.name()
            );
            return Err(SqlError::new(message).at(pending.place_of(column)));
        }
        rel = rel.project(made.into_iter().chain(crate::passed(&hidden)));
        let mut sorted =
            Materialized::over(&if distinct { rel.aggregate(&columns, Vec::new()) } else { rel });
        let order = sorted.sort_keys(&order);
        let fields = self
            .items
            .iter()
            .zip(columns)
            .map(|((name, _), column)| Field::new(name, column))
            .collect();
        Ok(Relation { rel: sorted.finish(), fields, order })
    }
}

/// `SELECT items FROM input GROUP BY by`, once these are bound.
pub(super) fn grouped(
    input: &Relation,
    by: &GroupBy,
    mut pending: Pending,
    items: Items,
) -> Result<Relation> {
    let mut clauses = Clauses { items, ..Clauses::default() };
    let rel = clauses.group(&input.rel, by, &mut pending, &input.fields)?;
    clauses.plan(&rel, &pending, false)
}

fn select_item(mut scope: ExprScope, item: &SelectItem) -> Result<(Items, Option<Generator>)> {
    let (expr, aliases) = match item {
        SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
        SelectItem::ExprWithAlias { expr, alias } => (expr, std::slice::from_ref(alias)),
        SelectItem::ExprWithAliases { expr, aliases } => (expr, aliases.as_slice()),
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
            let all = match item {
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => scope.expand(Some(name)),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _) => {
                    struct_fields(&scope.bind(expr)?)
                        .ok_or_else(|| SqlError::new("only a struct can be expanded by `.*`"))
                }
                _ => scope.expand(None),
            };
            return Ok((
                all.and_then(|all| scope.amend(all, options))
                    .map_err(|e| e.at(options.wildcard_token.0.span))?,
                None,
            ));
        }
    };
    if let Some(generator) = scope.generator(expr)? {
        let generator = generator.named(aliases)?;
        return Ok((generator.results.clone(), Some(generator)));
    }
    let name = match aliases {
        [] => {
            scope.nth_column(expr)?.map_or_else(|| default_name(expr), |field| field.name.clone())
        }
        [alias] => alias.value.clone(),
        [first, ..] => {
            return Err(SqlError::new("only a function that yields rows takes several names")
                .at(first.span));
        }
    };
    Ok((vec![(name, scope.bind(expr)?)], None))
}

/// `has_column_all` tells whether the rows can be sorted by a column named `all`, outside the
/// select list.
fn order(mut scope: ExprScope, order_by: &OrderBy, has_column_all: bool) -> Result<Vec<Ordering>> {
    let (items, dialect) = (scope.aliases, scope.binder.session.dialect);
    let all = |options| {
        items.iter().map(|(_, value)| Ordering::new(value.clone(), options, dialect)).collect()
    };
    let is_column = has_column_all || items.iter().any(|(name, _)| same_name(name, ALL));
    let keys = match &order_by.kind {
        OrderByKind::All(options) if is_column => {
            return Ok(vec![Ordering::new(
                scope.bind(&Expr::Identifier(ALL.into()))?,
                options,
                dialect,
            )?]);
        }
        OrderByKind::All(options) => return all(options),
        OrderByKind::Expressions(keys) => keys,
    };
    if let [key @ ast::OrderByExpr { expr: Expr::Identifier(name), .. }] = keys.as_slice()
        && name.quote_style.is_none()
        && same_name(&name.value, ALL)
        && !is_column
    {
        return all(&key.options);
    }
    let each = keys.iter().map(|key| {
        let value = ordinal(&key.expr, items)?.map_or_else(|| scope.bind(&key.expr), Ok)?;
        Ordering::new(value, &key.options, dialect).map_err(|error| error.at(key.expr.span()))
    });
    each.collect()
}

/// The item of the select list that a bare number names.
fn ordinal(expr: &Expr, items: &[(String, Scalar)]) -> Result<Option<Scalar>> {
    let Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), span }) = expr else {
        return Ok(None);
    };
    let Ok(position) = digits.parse::<usize>() else { return Ok(None) };
    match position.checked_sub(1).and_then(|at| items.get(at)) {
        Some((_, value)) => Ok(Some(value.clone())),
        None => Err(SqlError::new(format!(
            "the select list has no column {position}, only 1 to {}",
            items.len()
        ))
        .at(*span)),
    }
}
