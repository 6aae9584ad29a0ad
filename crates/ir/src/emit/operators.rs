//! Folds each operator into the SELECT of its input. Joins, windows and top-k have modules of their
//! own.

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Moment, Op, Result, Scalar, SqlError, holds_map, quote_identifier};
use itertools::Itertools;
use recursive::recursive;

use super::Emitter;
use super::select::{Atom, Clause, FromSource, Relation, Select, named};
use crate::{
    Aggregate, AggregateFunction, Node, Recursive, Rel, Scan, Source, TableName, Unnest, View,
};

/// The most nodes that an expression may gain by having its columns' definitions written into it.
const LARGEST_GROWTH: usize = 40;

/// A table under a few filters and projections reads better repeated than named.
fn is_worth_repeating(rel: &Rel) -> bool {
    let mut below = rel;
    for _ in 0..5 {
        match below.node() {
            Node::Scan(_) => return true,
            Node::Filter { input, .. } | Node::Project { input, .. } if !below.is_volatile() => {
                below = input
            }
            _ => break,
        }
    }
    false
}

impl Emitter<'_> {
    /// The SELECTs whose UNION ALL is `rel`.
    #[recursive]
    pub(super) fn selects(&mut self, rel: &Rel) -> Result<Vec<Select>> {
        if self.readers.get(rel).is_none_or(|readers| *readers == 1) || is_worth_repeating(rel) {
            return self.operator(rel);
        }
        if !self.written.contains_key(rel) {
            let selects = self.operator(rel)?;
            let relation = self.close(&selects, rel.columns())?;
            self.written.insert(rel.clone(), relation);
        }
        Ok(vec![self.read(&self.written[rel].clone(), rel.columns())])
    }

    fn operator(&mut self, rel: &Rel) -> Result<Vec<Select>> {
        let select = match rel.node() {
            Node::Values { columns, rows } => return Ok(values(columns, rows)),
            Node::Union { inputs } => {
                return inputs.iter().map(|input| self.selects(input)).flatten_ok().collect();
            }
            Node::Project { input, items } => return self.project(input, items),
            Node::Filter { input, conditions } => self.filter(input, conditions),
            Node::Scan(scan) => self.scan(scan, rel.columns()),
            Node::Unnest(unnest) => self.unnest(unnest),
            Node::Join(join) => self.join(join),
            Node::Aggregate(aggregate) => self.aggregate(aggregate),
            Node::Window(window) => self.window(window),
            Node::TopK(top) => self.top_k(top),
            Node::Net { input, weight } => self.consolidate(input, weight),
            Node::Recursive(recursive) => self.recursive(recursive),
        };
        Ok(vec![select?])
    }

    fn scan(&mut self, scan: &Scan, columns: &[Column]) -> Result<Select> {
        let table = match &scan.source {
            Source::Table(table) => table,
            Source::Stage(_) => {
                return Err(SqlError::new(
                    "a plan that reads a stored stage cannot be written as SQL",
                ));
            }
            Source::LastRound => {
                let round = self.rounds.last().cloned();
                return Ok(self.read(
                    &round.ok_or_else(|| SqlError::new("no recursion encloses this plan"))?,
                    columns,
                ));
            }
        };
        let mut names: Vec<String> = scan.columns.iter().map(|(_, name)| name.clone()).collect();
        let name = match (&scan.view, self.changes.and_then(|changes| changes.of(table))) {
            (View::At(Moment::After), _) => table.clone(),
            (View::At(Moment::Before), Some(changed)) => {
                TableName::new(changed.database.iter().chain([&changed.before]))
            }
            (View::Change(_) | View::Appended, Some(changed)) => {
                TableName::new(changed.database.iter().chain([&changed.change]))
            }
            (_, None) => return Err(SqlError::new(format!("the change of `{table}` has no name"))),
        };
        if let (View::Change(_), Some(changes)) = (&scan.view, self.changes) {
            names.push(changes.weight().to_owned());
        }
        let sql = name.parts().iter().map(|part| quote_identifier(part, self.dialect)).join(".");
        let alias = name.parts().last().cloned().unwrap_or_default();
        Ok(self.read(&Relation { sql, alias, columns: names, reads_round: false }, columns))
    }

    fn project(&mut self, input: &Rel, items: &[(Column, Scalar)]) -> Result<Vec<Select>> {
        let only_renames = items.iter().all(|(_, scalar)| scalar.as_column().is_some());
        let fits = |select: &Select| {
            (only_renames || select.stage < Clause::Ordered)
                && !select.is_volatile()
                && items.iter().all(|(_, scalar)| stays_small(select, scalar))
        };
        let mut selects = self.selects(input)?;
        if !selects.iter().all(fits) {
            selects = vec![self.reopen(&selects, input.columns())?];
        }
        for select in &mut selects {
            select.values = items
                .iter()
                .map(|(column, scalar)| (column.clone(), select.resolve(scalar)))
                .collect();
        }
        Ok(selects)
    }

    fn filter(&mut self, input: &Rel, conditions: &[Scalar]) -> Result<Select> {
        let can_fail = conditions.iter().any(Scalar::can_fail);
        let mut select = self.single(input, |select| {
            // Engines move a HAVING on keys to before the grouping, so one that can fail gets a
            // SELECT of its own.
            let has_room =
                select.stage == Clause::Rows || (select.stage == Clause::Grouped && !can_fail);
            has_room && conditions.iter().all(|condition| stays_small(select, condition))
        })?;
        let conditions = conditions.iter().map(|condition| select.resolve(condition)).collect_vec();
        if select.stage == Clause::Grouped {
            select.having.extend(conditions);
            return Ok(select);
        }
        // Reading the weight keeps a condition from being moved below the netting, to rows that
        // cancel.
        if let Some(weight) = netted_weight(input).filter(|_| can_fail) {
            select.held.push(select.value(weight).compare(Op::NotEq, Scalar::bigint(0)));
        }
        select
            .conditions
            .extend(conditions.iter().filter(|condition| !condition.can_fail()).cloned());
        if let Some(last) = conditions.iter().rposition(Scalar::can_fail) {
            select.conditions.push(guarded(&select.held, &conditions[..=last]));
        }
        select.held.extend(conditions);
        Ok(select)
    }

    fn unnest(&mut self, unnest: &Unnest) -> Result<Select> {
        let Unnest { input, array, position, element, outer } = unnest;
        let mut select =
            self.single(input, |select| select.stage == Clause::Rows && !select.from.is_empty())?;
        let from = FromSource::Unnest {
            array: select.resolve(array),
            with_position: position.is_some(),
            outer: *outer,
        };
        let source = self.add_source(&mut select, from);
        for (column, name) in
            position.iter().map(|column| (column, "position")).chain([(element, "element")])
        {
            let field =
                self.atom(Atom::Field { source, name: name.to_owned() }, column.data_type());
            select.values.insert(column.clone(), field);
        }
        select.label = "exploded";
        Ok(select)
    }

    fn aggregate(&mut self, Aggregate { input, keys, calls }: &Aggregate) -> Result<Select> {
        let mut select = self.single(input, |select| can_group(select, keys.iter()))?;
        let calls = calls.iter().map(|(column, call)| {
            let args = call.args.iter().map(|arg| select.resolve(arg)).collect();
            (column.clone(), self.atom(Atom::Aggregate(call.function, args), column.data_type()))
        });
        let calls = calls.collect_vec();
        self.group(&mut select, keys.iter());
        select.label = if calls.is_empty() { "distinct_rows" } else { "grouped" };
        select.values.extend(calls);
        Ok(select)
    }

    fn consolidate(&mut self, input: &Rel, weight: &Column) -> Result<Select> {
        let keys = || input.columns().iter().filter(|column| *column != weight);
        let mut select = self.single(input, |select| can_group(select, keys()))?;
        let sum = self.atom(
            Atom::Aggregate(AggregateFunction::Sum, vec![select.value(weight)]),
            &DataType::Int64,
        );
        self.group(&mut select, keys());
        select.values.insert(weight.clone(), sum.clone());
        select.having.push(sum.compare(Op::NotEq, Scalar::bigint(0)));
        Ok(Select { label: "netted", ..select })
    }

    /// Groups by the keys, and leaves just them as values.
    fn group<'c>(&mut self, select: &mut Select, keys: impl Iterator<Item = &'c Column>) {
        let keys = keys.map(|key| (key.clone(), select.value(key))).collect_vec();
        select.group_by = Some(keys.iter().map(|(_, value)| value.clone()).unique().collect());
        select.stage = Clause::Grouped;
        select.values.clear();
        for (key, value) in keys {
            let value = if holds_map(key.data_type()) {
                self.atom(Atom::AnyValue(value), key.data_type())
            } else if value.as_column().is_none() {
                // Not every engine finds a computed key in HAVING.
                select.stage = Clause::Listed;
                self.atom(Atom::Key(value), key.data_type())
            } else {
                value
            };
            select.values.insert(key, value);
        }
    }

    fn recursive(&mut self, Recursive { name, seed, step }: &Recursive) -> Result<Select> {
        let outputs = named(seed.columns());
        let alias = self.relations.claim(name);
        let (sql, columns) =
            (quote_identifier(&alias, self.dialect), outputs.iter().map(|(name, _)| name.clone()));
        let relation = Relation { sql, alias, columns: columns.collect(), reads_round: false };
        let is_term = |select: &Select| select.stage < Clause::Ordered;
        let first = self.single(seed, is_term)?;
        self.rounds.push(Relation { reads_round: true, ..relation.clone() });
        let next = self.single(step, is_term)?;
        self.rounds.pop();
        let lines = self.write_union(&[first, next], &outputs)?;
        let names =
            relation.columns.iter().map(|name| quote_identifier(name, self.dialect)).join(", ");
        self.ctes.push((format!("{}({names})", relation.sql), lines));
        self.is_recursive = true;
        Ok(self.read(&relation, seed.columns()))
    }
}

fn values(columns: &[Column], rows: &[Vec<Scalar>]) -> Vec<Select> {
    let select = |row: &[Scalar], conditions: Vec<Scalar>| Select {
        values: columns.iter().cloned().zip(row.iter().cloned()).collect(),
        conditions,
        label: "constants",
        ..Select::default()
    };
    if rows.is_empty() {
        let nulls = columns.iter().map(|column| Scalar::null(column.data_type())).collect_vec();
        return vec![select(&nulls, vec![Scalar::boolean(false)])];
    }
    rows.iter().map(|row| select(row, Vec::new())).collect()
}

fn stays_small(select: &Select, scalar: &Scalar) -> bool {
    scalar.op().is_none() || select.resolve(scalar).size() <= scalar.size() + LARGEST_GROWTH
}

/// SQL takes a constant key for a position, and allows no subquery, such as the clock's, in a key.
fn can_group<'c>(select: &Select, mut keys: impl Iterator<Item = &'c Column>) -> bool {
    let is_key = |value: Scalar| !value.columns().is_empty() && !value.reads_clock();
    select.stage == Clause::Rows && keys.all(|key| is_key(select.value(key)))
}

/// The weight of `rel`, if its rows come straight from a netting.
fn netted_weight(rel: &Rel) -> Option<&Column> {
    let mut below = rel;
    loop {
        match below.node() {
            Node::Net { weight, .. } => return rel.columns().contains(weight).then_some(weight),
            Node::Filter { input, .. } | Node::Project { input, .. } => below = input,
            _ => return None,
        }
    }
}

/// The AND of `conditions`, whose last can fail, such that none is evaluated unless `held` and
/// those before it are true. Only CASE promises an order.
fn guarded(held: &[Scalar], conditions: &[Scalar]) -> Scalar {
    let mut branches: Vec<Vec<Scalar>> =
        vec![held.iter().filter(|held| !held.can_fail()).cloned().collect()];
    for condition in held.iter().filter(|held| held.can_fail()).chain(conditions) {
        match branches.last_mut() {
            Some(branch) if branch.is_empty() || !condition.can_fail() => {
                branch.push(condition.clone())
            }
            _ => branches.push(vec![condition.clone()]),
        }
    }
    let nest = |then, test: Scalar| test.choose(then, Scalar::boolean(false));
    branches.into_iter().rev().map(Scalar::all).reduce(nest).unwrap_or(Scalar::boolean(true))
}
