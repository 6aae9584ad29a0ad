//! `APPLY CHANGES`: the events are streamed into a hidden table, and the target is a materialized view over it.
//!
//! So late events need no handling of their own, and the ordinary delta rules make it incremental. The two queries,
//! `admit.sql` and `apply.sql`, see the columns by position, as `c0`, `c1` and so on: no name of the user's is in them.

use std::collections::BTreeMap;

use arrow::datatypes::{Schema, SchemaRef};
use atoll_ir::{Catalog, Dialect, Entry, Op, Query, Scalar, SqlError, TableName};
use atoll_lake::Layout;
use itertools::Itertools;
use minijinja::context;
use sqlparser::ast::Ident;

use crate::load::STORED;
use crate::plan::{self, bind_over, holds_over, raise, require_field, require_output, same_name};
use crate::statement::{Changes, Picked};

type Result<T> = std::result::Result<T, SqlError>;

const SEQUENCE: &str = "__sequence";
const OPERATION: &str = "__operation";
const UPSERT: &str = "upsert";

/// The table property in which the hidden table keeps the keys that its events were stored under.
pub(super) const KEYS: &str = "atoll.keys";

impl Changes {
    /// A flow's rows as events: the sequence value, the operation, then the target's columns. A delete keeps only its
    /// keys, and a truncate nothing.
    pub(super) fn events(&self, source: &Query, dialect: Dialect) -> Result<Query> {
        let test = |condition: &Option<_>| {
            condition.as_ref().map_or(Ok(Scalar::boolean(false)), |c| holds_over(source, c, dialect))
        };
        let (deletes, truncates) = (test(&self.delete_when)?, test(&self.truncate_when)?);
        let operation = deletes.clone().choose(Scalar::string("delete"), Scalar::string(UPSERT));
        let operation = truncates.clone().choose(Scalar::string("truncate"), operation);

        let present = |part| {
            let (value, message) =
                (bind_over(source, part, dialect)?, format!("an event has NULL as its sequence value, {part}"));
            Ok(value.clone().or_else(raise(Scalar::string(message), value.data_type())))
        };
        let mut parts: Vec<_> = self.sequence.iter().map(present).collect::<Result<_>>()?;
        let sequence = if parts.len() == 1 { parts.remove(0) } else { atoll_scalar::apply("struct", parts)? };

        let (Picked::Only(named) | Picked::AllExcept(named)) = &self.columns;
        self.keys.iter().chain(named).try_for_each(|name| require_output(source, name).map(drop))?;
        if let Some(key) = self.keys.iter().find(|key| !self.columns.has(&key.value)) {
            return Err(SqlError::new(format!("COLUMNS leaves out the key `{}`", key.value)).at(key.span));
        }
        let order = |name: &str| named.iter().position(|own| same_name(&own.value, name));
        let columns =
            plan::values(source).filter(|(name, _)| self.columns.has(name)).sorted_by_key(|(name, _)| order(name));
        let columns = columns.map(|(name, value)| {
            let is_key = self.keys.iter().any(|key| same_name(&key.value, &name));
            let is_absent = Scalar::either([truncates.clone()].into_iter().chain((!is_key).then(|| deletes.clone())));
            (name, is_absent.choose(Scalar::null(&value.data_type()), value).fold())
        });
        let head = [(SEQUENCE.into(), sequence), (OPERATION.into(), operation.fold())];
        Ok(plan::select(source, head.into_iter().chain(columns)))
    }

    /// The hidden table's layout and properties.
    pub(super) fn storage(&self, events: &Schema) -> Result<(Layout, BTreeMap<String, String>)> {
        let keys: Vec<_> =
            self.keys.iter().map(|key| require_field(events, key).map(|at| events.field(at))).try_collect()?;
        let cluster_by = keys.iter().filter(|key| !key.data_type().is_nested()).map(|key| key.name().clone()).collect();
        Ok((Layout { partition_by: Vec::new(), cluster_by }, [(KEYS.into(), self.key_names())].into()))
    }

    pub(super) fn key_names(&self) -> String {
        self.keys.iter().map(|key| key.value.to_lowercase()).sorted().join(", ")
    }

    /// Whether two flows agree on what their target is.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let outline = |changes: &Self| {
            let tracked = changes.history.as_ref().map(|(Picked::Only(names) | Picked::AllExcept(names))| {
                names.iter().map(|name| name.value.to_lowercase()).sorted().collect_vec()
            });
            (
                changes.key_names(),
                changes.ignore_null_updates,
                changes.history.as_ref().map(std::mem::discriminant),
                tracked,
            )
        };
        outline(self) == outline(other)
    }

    pub(super) fn admit(&self, events: &SchemaRef) -> Result<Query> {
        self.bind(include_str!("admit.sql"), events)
    }

    /// The target's query.
    pub(super) fn apply(&self, events: &SchemaRef) -> Result<Query> {
        let period = self.history.iter().flat_map(|_| ["__START_AT", "__END_AT"]).map(String::from);
        let names = events.fields().iter().skip(2).map(|field| field.name().clone()).chain(period).collect_vec();
        self.bind(include_str!("apply.sql"), events)?.renamed(&names)
    }

    fn bind(&self, template: &str, events: &SchemaRef) -> Result<Query> {
        let alias = |position: usize| format!("c{position}");
        let aliases = |names: &[Ident]| {
            names.iter().map(|name| require_field(events, name).map(alias)).collect::<Result<Vec<_>>>()
        };
        let data = 2..events.fields().len();
        if let Some(Picked::Only(names) | Picked::AllExcept(names)) = &self.history {
            aliases(names)?;
        }
        let is_tracked =
            |&at: &usize| self.history.as_ref().is_some_and(|tracked| tracked.has(events.field(at).name()));
        let values = context! {
            keys => aliases(&self.keys)?,
            data => data.clone().map(alias).collect_vec(),
            tracked => data.filter(is_tracked).map(alias).collect_vec(),
            history => self.history.is_some(),
            ignore_nulls => self.ignore_null_updates,
            // Maps cannot be compared, and their JSON can.
            has_maps => events.fields().iter().any(|field| atoll_scalar::holds_map(field.data_type())),
        };
        let sql = minijinja::Environment::new()
            .render_str(template, values)
            .map_err(|error| SqlError::new(error.to_string()))?;
        let bound = atoll_ir::parse_query(&sql, Dialect::Spark)
            .and_then(|q| atoll_ir::bind(&q, Dialect::Spark, &Events(events)));
        bound.map_err(|error| SqlError::new(format!("these changes cannot be applied: {error}")))
    }
}

/// Whether an event is one that expectations do not apply to, since it adds no row.
pub(super) fn adds_no_row(events: &Query) -> Option<Scalar> {
    plan::output(events, OPERATION).map(|(_, operation)| operation.scalar().compare(Op::NotEq, Scalar::string(UPSERT)))
}

pub(super) fn stored() -> TableName {
    TableName::new([STORED])
}

impl Picked {
    fn has(&self, column: &str) -> bool {
        let (Self::Only(names) | Self::AllExcept(names)) = self;
        names.iter().any(|name| same_name(&name.value, column)) == matches!(self, Self::Only(_))
    }
}

/// Every table that the templates name has the columns of the events.
struct Events<'a>(&'a SchemaRef);

impl Catalog for Events<'_> {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>> {
        Ok(Some(Entry::Table { name: name.clone(), schema: self.0.clone() }))
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}
