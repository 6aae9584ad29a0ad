//! A finished SELECT as lines of text.
//!
//! Every column is written with its table, so that no alias, lambda parameter or keyword can
//! capture it.

use std::collections::HashMap;

use atoll_scalar::{Column, Dialect, Moment, Result, Scalar, SqlError, quote_identifier, render};
use itertools::Itertools;

use super::Emitter;
use super::names::Namespace;
use super::select::{Atom, Clause, FromItem, FromSource, Joining, Order, Select};

pub(super) type Lines = Vec<String>;

/// A list longer than this gets one item a line.
const WIDTH: usize = 100;

pub(super) fn indented(lines: &[String]) -> impl Iterator<Item = String> {
    lines.iter().map(|line| format!("  {line}"))
}

fn enclosed(opening: &str, lines: &[String], closing: &str) -> Lines {
    [opening.to_owned()].into_iter().chain(indented(lines)).chain([closing.to_owned()]).collect()
}

fn listed(keyword: &str, items: &[String]) -> Lines {
    let line = format!("{keyword} {}", items.join(", "));
    if line.len() <= WIDTH || items.len() == 1 {
        return vec![line];
    }
    let comma = |index: usize| if index + 1 < items.len() { "," } else { "" };
    let items = items.iter().enumerate().map(|(index, item)| format!("  {item}{}", comma(index)));
    std::iter::once(keyword.to_owned()).chain(items).collect()
}

/// `opening a`, then `AND b` and so on, each condition being one or more lines.
fn conjunction(opening: &str, conditions: Vec<Lines>) -> Lines {
    let mut lines = Vec::new();
    for (index, condition) in conditions.iter().enumerate() {
        let (first, rest) = (&condition[0], &condition[1..]);
        if index == 0 {
            lines.push(format!("{opening} {first}"));
            lines.extend_from_slice(rest);
        } else {
            lines.push(format!("  AND {first}"));
            lines.extend(indented(rest));
        }
    }
    lines
}

impl Emitter<'_> {
    pub(super) fn write_union(
        &self,
        selects: &[Select],
        outputs: &[(String, Column)],
    ) -> Result<Lines> {
        let mut lines = Vec::new();
        for select in selects {
            lines.extend((!lines.is_empty()).then(|| "UNION ALL".to_owned()));
            let outside =
                Writer { emitter: self, aliases: HashMap::new(), names: Namespace::default() };
            let term = outside.select(select, outputs)?;
            if selects.len() > 1 && select.stage == Clause::Ordered {
                lines.extend(enclosed("(", &term, ")"));
            } else {
                lines.extend(term);
            }
        }
        Ok(lines)
    }
}

/// Writes the parts of one SELECT.
#[derive(Clone)]
pub(super) struct Writer<'a> {
    emitter: &'a Emitter<'a>,
    /// What the sources of this SELECT, and of those around it, are called.
    aliases: HashMap<usize, String>,
    names: Namespace,
}

impl Writer<'_> {
    pub(super) fn dialect(&self) -> Dialect {
        self.emitter.dialect
    }

    fn quote(&self, name: &str) -> String {
        quote_identifier(name, self.dialect())
    }

    fn select(&self, select: &Select, outputs: &[(String, Column)]) -> Result<Lines> {
        let mut inside = self.clone();
        for item in &select.from {
            let wanted = match &item.source {
                FromSource::Relation(relation) => &relation.alias,
                FromSource::Test(_) => "test",
                FromSource::Unnest { .. } => "item",
            };
            // Within a subquery, a column of that name would hide the outer table. Only a CTE's are
            // all known.
            let may_be_hidden = select.inner_relations().any(|inner| {
                let is_cte = self.emitter.ctes.iter().any(|(name, _)| *name == inner.sql);
                !is_cte
                    || inner
                        .columns
                        .iter()
                        .any(|column| column.to_lowercase() == wanted.to_lowercase())
            });
            let alias = inside.names.claim(&if may_be_hidden {
                format!("{wanted}_row")
            } else {
                wanted.to_owned()
            });
            inside.aliases.insert(item.id, self.quote(&alias));
        }
        inside.clauses(select, outputs)
    }

    fn clauses(&self, select: &Select, outputs: &[(String, Column)]) -> Result<Lines> {
        let values = outputs.iter().map(|(_, column)| select.value(column)).collect_vec();
        let items: Vec<_> = outputs
            .iter()
            .zip(&values)
            .map(|((name, _), value)| self.item(name, value))
            .try_collect()?;
        // SQL has no rows without columns.
        let mut lines =
            if items.is_empty() { vec!["SELECT 1".to_owned()] } else { listed("SELECT", &items) };
        for (index, item) in select.from.iter().enumerate() {
            lines.extend(self.source(item, index == 0)?);
        }
        let mut conditions = self.conditions(&select.conditions, select.subqueries.len())?;
        for (exists, inner) in &select.subqueries {
            let opening = if *exists { "EXISTS (" } else { "NOT EXISTS (" };
            conditions.push(enclosed(opening, &self.select(inner, &[])?, ")"));
        }
        lines.extend(conjunction("WHERE", conditions));

        let mut having = self.conditions(&select.having, 0)?;
        match select.group_by.as_deref() {
            // Without a key, only an aggregate makes one row of many.
            Some([])
                if values.iter().chain(&select.having).all(|value| value.columns().is_empty()) =>
            {
                having.insert(0, vec!["count(*) >= 0".to_owned()]);
            }
            Some([]) | None => {}
            Some(keys) => {
                lines.extend(listed(
                    "GROUP BY",
                    &keys.iter().map(|key| self.key(key)).collect::<Result<Vec<_>>>()?,
                ));
            }
        }
        lines.extend(conjunction("HAVING", having));
        if !select.order_by.is_empty() {
            lines.extend(listed("ORDER BY", &self.order(&select.order_by)?));
        }
        // Spark counts these in an INT.
        let rows = |rows: u64| {
            if self.dialect() == Dialect::Spark { rows.min(i32::MAX as u64) } else { rows }
        };
        let limit = select.limit.map(|limit| format!("LIMIT {}", rows(limit)));
        let offset = (select.offset > 0).then(|| format!("OFFSET {}", rows(select.offset)));
        let paging =
            if self.dialect() == Dialect::Trino { [offset, limit] } else { [limit, offset] };
        lines.extend(paging.into_iter().flatten());
        Ok(lines)
    }

    fn item(&self, name: &str, value: &Scalar) -> Result<String> {
        let sql = match value.as_column().and_then(|column| self.emitter.atoms.get(column)) {
            Some(Atom::Field { name: own, .. }) if own == name => return self.scalar(value),
            Some(Atom::Key(key)) => self.scalar(key)?,
            _ => self.scalar(value)?,
        };
        Ok(format!("{sql} AS {}", self.quote(name)))
    }

    fn source(&self, item: &FromItem, is_first: bool) -> Result<Lines> {
        let alias = &self.aliases[&item.id];
        let table = match &item.source {
            FromSource::Unnest { array, with_position, outer } => {
                return Ok(vec![self.unnest(array, *with_position, *outer, alias)?]);
            }
            FromSource::Test(inner) => {
                let mut lines = self.select(inner, &[])?;
                lines[0] = "SELECT count(*) > 0 AS found".to_owned();
                return Ok(enclosed("CROSS JOIN LATERAL (", &lines, &format!(") AS {alias}")));
            }
            FromSource::Relation(relation) if relation.sql == *alias => alias.clone(),
            FromSource::Relation(relation) => format!("{} AS {alias}", relation.sql),
        };
        let join = match item.join {
            _ if is_first => return Ok(vec![format!("FROM {table}")]),
            Joining::Inner if item.on.is_empty() => return Ok(vec![format!("CROSS JOIN {table}")]),
            Joining::Inner => "JOIN",
            Joining::Left => "LEFT JOIN",
            Joining::Full => "FULL JOIN",
        };
        let on = if item.on.is_empty() {
            vec![vec!["TRUE".to_owned()]]
        } else {
            self.conditions(&item.on, 0)?
        };
        Ok(conjunction(&format!("{join} {table} ON"), on))
    }

    /// Each condition, fit to be joined by AND with the rest and with `others` more.
    fn conditions(&self, conditions: &[Scalar], others: usize) -> Result<Vec<Lines>> {
        let is_alone = conditions.len() + others == 1;
        let operand = |sql: String| {
            vec![if is_alone || !sql.contains(" OR ") { sql } else { format!("({sql})") }]
        };
        conditions.iter().map(|condition| self.scalar(condition).map(operand)).collect()
    }

    pub(super) fn order(&self, keys: &[Order]) -> Result<Vec<String>> {
        let key = |key: &Order| {
            let direction = if key.descending { " DESC" } else { "" };
            let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
            Ok(format!("{}{direction} NULLS {nulls}", self.sort_value(&key.value)?))
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn scalar(&self, scalar: &Scalar) -> Result<String> {
        let mut failure = None;
        let sql = render(scalar, self.dialect(), &mut |leaf| {
            self.leaf(leaf).unwrap_or_else(|error| {
                failure = Some(error);
                String::new()
            })
        });
        failure.map_or(sql, Err)
    }

    fn leaf(&self, leaf: &Scalar) -> Result<String> {
        if let Scalar::Clock(moment) = leaf {
            return Ok(self.clock(*moment));
        }
        let atom = leaf.as_column().and_then(|column| self.emitter.atoms.get(column));
        match atom.ok_or_else(|| {
            SqlError::new(format!("internal error: the plan reads {leaf:?} but never makes it"))
        })? {
            Atom::Field { source, name } => {
                Ok(format!("{}.{}", self.aliases[source], self.quote(name)))
            }
            Atom::Key(key) => Ok(format!("({})", self.scalar(key)?)),
            Atom::AnyValue(value) => Ok(format!("any_value({})", self.scalar(value)?)),
            Atom::Aggregate(function, args) => {
                self.aggregate(*function, args, &leaf.data_type(), "")
            }
            Atom::Window(window) => self.window(window, &leaf.data_type()),
        }
    }

    /// In a delta query the clock is a table of one row, whose change holds the new time if there
    /// is one.
    fn clock(&self, moment: Moment) -> String {
        let Some(changes) = self.emitter.changes else { return "current_timestamp".to_owned() };
        let (clock, weight) = (changes.clock(), self.quote(changes.weight()));
        let before = format!("(SELECT max(now) FROM {})", clock.before);
        match moment {
            Moment::Before => before,
            Moment::After => format!(
                "coalesce((SELECT max(now) FROM {} WHERE {weight} > 0), {before})",
                clock.change
            ),
        }
    }
}
