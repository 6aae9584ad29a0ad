//! `APPLY CHANGES`: the events are streamed into a hidden table, and the target is a materialized
//! view over it.
//!
//! So late events need no handling of their own, and the ordinary delta rules make it incremental.
//! The queries, `admit.sql` or `snapshot.sql` and then `apply.sql`, see the columns by position, as `c0`, `c1` and so
//! on: the only names of the user's in them are the quoted ones of fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use atoll_ir::{Catalog, Dialect, Entry, Op, Query, Scalar, Session, SqlError, TableName};
use atoll_lake::Layout;
use atoll_scalar::{holds_map, quote_identifier, type_name};
use atoll_statements::{Changes, ColumnSpec, Picked, same_name};
use itertools::Itertools;
use minijinja::context;
use sqlparser::ast::Ident;

use crate::failure::START_OVER;
use crate::fields::{cast, parts};
use crate::generated::is_identity;
use crate::load::{Intake, SNAPSHOT_VERSION, STORED};
use crate::plan::{self, bind_over, holds_over, raise, require_field, require_output};

type Result<T> = std::result::Result<T, SqlError>;

const SEQUENCE: &str = "__sequence";
const OPERATION: &str = "__operation";
const UPSERT: &str = "upsert";

/// The table property in which the hidden table keeps the keys that its events were stored under.
pub(super) const KEYS: &str = "atoll.keys";

/// A flow of changes, with its target's column list, as the queries that carry it out.
#[derive(Clone, Copy)]
pub(super) struct ChangeQueries<'a>(pub(super) &'a Changes, pub(super) &'a [ColumnSpec]);

impl ChangeQueries<'_> {
    /// A flow's rows as events: the sequence value, the operation, then the target's columns. A
    /// delete keeps only its keys, and a truncate nothing. `others` are the columns of the events
    /// so far.
    pub(super) fn events(
        &self,
        Intake { query: source, version, .. }: &Intake,
        others: &Schema,
        session: &Session,
    ) -> Result<Query> {
        let test = |condition: &Option<_>| {
            condition
                .as_ref()
                .map_or(Ok(Scalar::boolean(false)), |c| holds_over(source, c, session))
        };
        let (deletes, truncates) = (test(&self.0.delete_when)?, test(&self.0.truncate_when)?);
        let operation = deletes.clone().choose(Scalar::string("delete"), Scalar::string(UPSERT));
        let operation = truncates.clone().choose(Scalar::string("truncate"), operation);

        let present = |part| {
            let (value, message) = (
                bind_over(source, part, session)?,
                format!("an event has NULL as its sequence value, {part}"),
            );
            Ok(value.clone().or_else(raise(Scalar::string(message), value.data_type())))
        };
        let mut parts: Vec<_> = self.0.sequence.iter().map(present).collect::<Result<_>>()?;
        // A snapshot's version is filled in when its events are known.
        parts.extend(version.as_ref().map(|row| Scalar::null(row.column(0).data_type())));
        let sequence =
            if parts.len() == 1 { parts.remove(0) } else { atoll_scalar::apply("struct", parts)? };
        let sequence = match others.field_with_name(SEQUENCE) {
            Ok(theirs) => {
                let named_alike = named_like(&sequence.data_type(), theirs.data_type())?;
                cast(sequence, &named_alike)?
            }
            Err(_) => sequence,
        };

        let (Picked::Only(named) | Picked::AllExcept(named)) = &self.0.columns;
        self.0
            .keys
            .iter()
            .chain(named)
            .try_for_each(|name| require_output(source, name).map(drop))?;
        if let Some(key) = self.0.keys.iter().find(|key| !self.0.columns.has(&key.value)) {
            return Err(
                SqlError::new(format!("COLUMNS leaves out the key `{}`", key.value)).at(key.span)
            );
        }
        let order = |name: &str| named.iter().position(|own| same_name(&own.value, name));
        let columns = plan::values(source)
            .filter(|(name, _)| self.0.columns.has(name))
            .sorted_by_key(|(name, _)| order(name));
        let columns = columns.map(|(name, value)| {
            let is_key = self.is_key(&name);
            let is_absent = Scalar::either(
                [truncates.clone()].into_iter().chain((!is_key).then(|| deletes.clone())),
            );
            (name, is_absent.choose(Scalar::null(&value.data_type()), value).fold())
        });
        let head = [(SEQUENCE.into(), sequence), (OPERATION.into(), operation.fold())];
        Ok(plan::select(source, head.into_iter().chain(columns)))
    }

    /// The hidden table's layout and properties.
    pub(super) fn storage(&self, events: &Schema) -> Result<(Layout, BTreeMap<String, String>)> {
        let keys: Vec<_> = self
            .0
            .keys
            .iter()
            .map(|key| require_field(events, key).map(|at| events.field(at)))
            .try_collect()?;
        let cluster_by = keys
            .iter()
            .filter(|key| !key.data_type().is_nested())
            .map(|key| key.name().clone())
            .collect();
        Ok((
            Layout { partition_by: Vec::new(), cluster_by },
            [(KEYS.into(), self.key_names())].into(),
        ))
    }

    fn is_key(&self, name: &str) -> bool {
        self.0.keys.iter().any(|key| same_name(&key.value, name))
    }

    pub(super) fn key_names(&self) -> String {
        self.0.keys.iter().map(|key| key.value.to_lowercase()).sorted().join(", ")
    }

    /// Whether two flows agree on what their target is.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let outline = |changes: &Self| {
            let tracked = changes.0.history.as_ref().map(
                |(Picked::Only(names) | Picked::AllExcept(names))| {
                    names.iter().map(|name| name.value.to_lowercase()).sorted().collect_vec()
                },
            );
            (
                changes.key_names(),
                changes.0.ignore_null_updates,
                changes.0.history.as_ref().map(std::mem::discriminant),
                tracked,
            )
        };
        outline(self) == outline(other)
    }

    pub(super) fn admit(&self, events: &SchemaRef) -> Result<Query> {
        match self.0.snapshots {
            Some(_) => self.bind(include_str!("snapshot.sql"), events),
            None => self.bind(include_str!("admit.sql"), events),
        }
    }

    /// The target's query.
    pub(super) fn apply(&self, events: &SchemaRef) -> Result<Query> {
        let period =
            self.0.history.iter().flat_map(|_| ["__START_AT", "__END_AT"]).map(String::from);
        let names = events
            .fields()
            .iter()
            .skip(2)
            .map(|field| field.name().clone())
            .chain(period)
            .collect_vec();
        self.bind(include_str!("apply.sql"), events)?.renamed(&names)
    }

    fn bind(&self, template: &str, events: &SchemaRef) -> Result<Query> {
        let alias = |position: usize| format!("c{position}");
        let aliases = |names: &[Ident]| {
            names
                .iter()
                .map(|name| require_field(events, name).map(alias))
                .collect::<Result<Vec<_>>>()
        };
        let data = 2..events.fields().len();
        if let Some(Picked::Only(names) | Picked::AllExcept(names)) = &self.0.history {
            aliases(names)?;
        }
        // Each event has a number of its own, which says nothing of the row.
        let (numbers, content): (Vec<_>, Vec<_>) = data.clone().partition(|&at| {
            is_identity(self.1, events.field(at).name()) && !self.is_key(events.field(at).name())
        });
        let is_tracked = |&at: &usize| {
            self.0.history.as_ref().is_some_and(|tracked| tracked.has(events.field(at).name()))
        };
        // For each table of the templates, SQL by which its columns are compared.
        let compared = |prefix: &str| -> BTreeMap<_, _> {
            let sql =
                |at| comparable(&format!("{prefix}{}", alias(at)), events.field(at).data_type(), 0);
            (2..events.fields().len()).map(|at| (alias(at), sql(at))).collect()
        };
        let values = context! {
            keys => aliases(&self.0.keys)?,
            data => data.map(alias).collect_vec(),
            numbers => numbers.into_iter().map(alias).collect_vec(),
            content => content.iter().copied().map(alias).collect_vec(),
            tracked => content.into_iter().filter(is_tracked).map(alias).collect_vec(),
            history => self.0.history.is_some(),
            ignore_nulls => self.0.ignore_null_updates,
            compared => context! { i => compared("i."), s => compared("s."), whole => compared("") },
        };
        let sql = minijinja::Environment::new()
            .render_str(template, values)
            .map_err(|error| SqlError::new(error.to_string()))?;
        let bound = atoll_ir::parse_query(&sql, Dialect::Spark)
            .and_then(|q| atoll_ir::bind_query(&q, &Session::new(Dialect::Spark), &Events(events)));
        bound.map_err(|error| SqlError::new(format!("these changes cannot be applied: {error}")))
    }
}

/// The type of a flow's sequence values, with the field names that other flows gave theirs. Fields
/// are compared in order, so that is how they match, unless the flow has all the others' names.
fn named_like(own: &DataType, theirs: &DataType) -> Result<DataType> {
    let (DataType::Struct(own_fields), DataType::Struct(their_fields)) = (own, theirs) else {
        return Ok(own.clone());
    };
    let position_in =
        |fields: &Fields, name: &str| fields.iter().position(|field| same_name(field.name(), name));
    let has_their_names =
        their_fields.iter().all(|field| position_in(own_fields, field.name()).is_some());
    let field = |(position, field): (usize, &Arc<Field>)| {
        let counterpart = match position_in(their_fields, field.name()) {
            by_name if has_their_names => by_name,
            Some(elsewhere) if elsewhere != position && own_fields.len() != their_fields.len() => {
                let [own, theirs] =
                    [own, theirs].map(|data_type| type_name(data_type, Dialect::Spark));
                let message = format!(
                    "the sequence value is {own} here, and {theirs} in the table's other events"
                );
                return Err(SqlError::new(message)
                    .with_help(format!("give them the same fields, and {START_OVER}")));
            }
            _ => Some(position),
        };
        match counterpart.and_then(|position| their_fields.get(position)) {
            Some(theirs) => Ok(Field::new(
                theirs.name(),
                named_like(field.data_type(), theirs.data_type())?,
                true,
            )),
            None => Ok(Field::clone(field)),
        }
    };
    Ok(DataType::Struct(own_fields.iter().enumerate().map(field).collect::<Result<_>>()?))
}

/// SQL for a value in a form that can be compared. A map cannot be, so it becomes its entries in
/// order of key.
fn comparable(value: &str, data_type: &DataType, depth: usize) -> String {
    let item = format!("item{depth}");
    let inner = |value: &str, data_type| comparable(value, data_type, depth + 1);
    match (data_type, &parts(data_type)[..]) {
        _ if !holds_map(data_type) => value.into(),
        (DataType::Struct(fields), _) => {
            let mut fields = fields.iter().map(|field| {
                inner(
                    &format!("{value}.{}", quote_identifier(field.name(), Dialect::Spark)),
                    field.data_type(),
                )
            });
            format!("struct({value} IS NULL, {})", fields.join(", "))
        }
        (_, [key, held]) => {
            let (key, held) =
                (inner(&format!("{item}.key"), key), inner(&format!("{item}.value"), held));
            format!("array_sort(transform(map_entries({value}), {item} -> struct({key}, {held})))")
        }
        (_, element) => format!("transform({value}, {item} -> {})", inner(&item, &element[0])),
    }
}

/// Whether an event is one that expectations do not apply to, since it adds no row.
pub(super) fn adds_no_row(events: &Query) -> Option<Scalar> {
    plan::output(events, OPERATION)
        .map(|(_, operation)| operation.scalar().compare(Op::NotEq, Scalar::string(UPSERT)))
}

pub(super) fn stored() -> TableName {
    TableName::new([STORED])
}

/// Every table that the templates name has the columns of the events, or just their sequence value.
struct Events<'a>(&'a SchemaRef);

impl Catalog for Events<'_> {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>> {
        let width = if name.key() == SNAPSHOT_VERSION { 1 } else { self.0.fields().len() };
        let schema = Schema::new(self.0.fields()[..width].to_vec()).into();
        Ok(Some(Entry::Table { name: name.clone(), schema }))
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}
