//! `CREATE TABLE`. A table that is replaced keeps its id, its history and its comments.

use arrow::datatypes::{Field, Fields, Schema};
use atoll_engine::Kind;
use atoll_ir::{Query, SqlError};
use atoll_lake::{Definition, Snapshot, TableHandle};
use atoll_statements::{COMMENT, Clauses, ColumnSpec, Create, IfExists, Object, Target, same_name};
use sqlparser::ast;

use super::Execution;
use super::site::Site;
use super::write::{Counts, commit};
use crate::failure::Result;
use crate::plan;

impl Execution<'_> {
    pub(super) async fn create_table(
        &self,
        target: &Target,
        create: &Create,
        query: Option<&ast::Query>,
    ) -> Result<Counts> {
        let is_bare =
            query.is_none() && create.table.columns.is_empty() && create.location.is_some();
        let mut place = self.open_place(target).await?;
        if place.damage.is_some() && create.if_exists == IfExists::Replace && !is_bare {
            // Its rows are not wanted, so its log is mended without asking, once the query is known
            // to bind.
            if let Some(query) = query {
                self.bind(query).await?;
            }
            TableHandle::at(&place.location(self.project)?).salvage().await?.mend().await?;
            place = self.open_place(target).await?;
        }
        let place = self.undamaged(target, place)?;
        if !self.may_create(target, Object::Table, create.if_exists, place.object())? {
            return Ok(Counts::default());
        }
        let mut site = self.site(target, &place, create.location.as_ref()).await?;
        let builds = match (&site.current, create.if_exists) {
            // These only give the table there a name.
            (Some(_), IfExists::Keep) => false,
            (Some(_), _) if is_bare => false,
            (None, _) if is_bare => {
                return Err(self.problem(
                    target,
                    SqlError::new(format!("no table at {}", site.handle.location())),
                ));
            }
            (Some(_), IfExists::Fail) => {
                let error =
                    SqlError::new(format!("there is a table at {}", site.handle.location()));
                return Err(
                    self.problem(target, error.with_help("CREATE OR REPLACE TABLE replaces it"))
                );
            }
            _ => true,
        };
        site.prepare().await?;
        let built = if builds {
            self.build(target, &site, &create.table, query).await
        } else {
            Ok(Counts::default())
        };
        site.settle(&place, built).await
    }

    async fn build(
        &self,
        target: &Target,
        site: &Site,
        table: &Clauses,
        query: Option<&ast::Query>,
    ) -> Result<Counts> {
        let (placed, current) = (|error| self.problem(target, error), site.current.as_ref());
        let source = match query {
            Some(query) => {
                let (query, tables, scan_inputs) = self.bind(query).await?;
                Some((plan::declare(query, &table.columns).map_err(placed)?, tables, scan_inputs))
            }
            None => None,
        };
        let mut definition =
            define(table, source.as_ref().map(|(query, ..)| query), current).map_err(placed)?;
        definition.properties = self.project.properties_of(&target.name, &definition.properties);
        let mut transaction = site.handle.replace(current, definition)?;
        let mut counts = Counts {
            deleted: current.map_or(0, |table| table.files().rows()),
            ..Counts::default()
        };
        match (&source, current) {
            // Only the difference is written, so that the views that read the table meet a small
            // change, or none.
            (Some((query, tables, scan_inputs)), Some(current)) if !transaction.redefines() => {
                let (inputs, metrics) =
                    (tables.inputs(self.runner.options.now), self.runner.metrics.clone());
                (transaction, counts.inserted, counts.deleted) = self
                    .runner
                    .engine
                    .overwrite(current, query, &inputs, scan_inputs, metrics)
                    .await?;
                if counts.inserted + counts.deleted == 0 {
                    return Ok(counts);
                }
            }
            (Some((query, tables, scan_inputs)), _) => {
                counts.inserted = self.fill(&mut transaction, query, tables, scan_inputs).await?;
            }
            (None, _) => {}
        }
        let was_maintained = current.is_some_and(|table| Kind::of(table).is_some());
        if was_maintained {
            atoll_engine::release(&mut transaction);
        }
        commit(
            transaction,
            if current.is_some() { "CREATE OR REPLACE TABLE" } else { "CREATE TABLE" },
            [],
        )
        .await?;
        if was_maintained
            && let Err(error) = atoll_engine::remove_state(site.handle.location()).await
        {
            tracing::warn!(%error, "the hidden state of a former materialized view was left behind");
        }
        Ok(counts)
    }
}

fn define(
    table: &Clauses,
    query: Option<&Query>,
    current: Option<&Snapshot>,
) -> Result<Definition, SqlError> {
    let mut fields: Vec<Field> = match query {
        Some(query) => {
            plan::schema(query)?.fields().iter().map(|field| Field::clone(field)).collect()
        }
        None => table.columns.iter().map(field).collect::<Result<_, _>>()?,
    };
    let old = current.map_or_else(|| Schema::empty().into(), Snapshot::declared_schema);
    for (position, field) in fields.iter_mut().enumerate() {
        let (column, old) = (
            table.columns.get(position),
            old.fields().iter().find(|old| same_name(old.name(), field.name())),
        );
        if let Some(typed) = column.and_then(|column| column.typed.as_ref()) {
            field.set_metadata(typed.metadata().clone());
        }
        field.set_nullable(column.is_none_or(|column| !column.not_null));
        let comment = column
            .and_then(|column| column.comment.as_ref())
            .or_else(|| old?.metadata().get(COMMENT));
        field.metadata_mut().extend(comment.map(|comment| (COMMENT.into(), comment.clone())));
    }
    let mut properties = table.properties.clone();
    if let Some(comment) = current.and_then(|table| table.properties().get(COMMENT)) {
        properties.entry(COMMENT.into()).or_insert_with(|| comment.clone());
    }
    let schema = Schema::new(Fields::from(fields));
    Ok(Definition { layout: plan::layout(table, &schema)?, schema: schema.into(), properties })
}

pub(super) fn field(
    ColumnSpec { name, typed, not_null, comment, .. }: &ColumnSpec,
) -> Result<Field, SqlError> {
    let untyped =
        || SqlError::new(format!("the column `{}` needs a type", name.value)).at(name.span);
    let mut field = typed.clone().ok_or_else(untyped)?.with_nullable(!not_null);
    field.metadata_mut().extend(comment.clone().map(|comment| (COMMENT.into(), comment)));
    Ok(field)
}
