//! `ALTER TABLE`: all of a statement's alterations are one commit, and none is made if they change
//! nothing.
//!
//! A file knows a column by its name, so one that is dropped, renamed or given another type has the
//! table rewritten.

use std::collections::BTreeMap;

use arrow::datatypes::{Field, Fields, Schema};
use atoll_ir::{Query, Scalar, SqlError};
use atoll_lake::{Definition, Layout, Snapshot, Transaction};
use atoll_project::entry::{Entry, StoredView};
use atoll_statements::{Alteration, COMMENT, ColumnChange, Object, Target, same_name};
use sqlparser::ast::Ident;

use super::write::commit;
use super::{Execution, create};
use crate::failure::Result;
use crate::fields::Matching;
use crate::plan;
use crate::tables::Table;

/// A table as the alterations so far leave it.
struct Draft {
    columns: Vec<DraftColumn>,
    layout: Layout,
    properties: BTreeMap<String, String>,
    is_rewritten: bool,
}

struct DraftColumn {
    field: Field,
    /// In terms of the old rows.
    value: Scalar,
    /// Its position among the old columns, unless it is added.
    origin: Option<usize>,
}

impl Execution<'_> {
    pub(super) async fn alter(&self, target: &Target, alterations: &[Alteration]) -> Result<()> {
        let place = self.place(target).await?;
        let is_comment = |one: &Alteration| {
            matches!(one, Alteration::Comment(_) | Alteration::Column(_, ColumnChange::Comment(_)))
        };
        if let Some(object @ (Object::View | Object::Materialized | Object::Streaming)) =
            place.object()
            && !alterations.iter().all(is_comment)
        {
            let error = SqlError::new(format!(
                "only the name and the comments of a {object} can be altered"
            ));
            return Err(self.problem(target, error.with_help("define it again with CREATE")));
        }
        if let Some(table) = &place.table {
            return self.alter_table(target, table, alterations).await;
        }
        let Some(old) = place.view() else { return Err(self.missing(target).await) };
        let (query, ..) = self.bind(&target.all_rows()).await?;
        let view = comment_on(old.clone(), &query, alterations)
            .map_err(|error| self.problem(target, error))?;
        if view != *old {
            Entry::View(view).write(&place.home).await?;
        }
        Ok(())
    }

    async fn alter_table(
        &self,
        target: &Target,
        table: &Snapshot,
        alterations: &[Alteration],
    ) -> Result<()> {
        // A rewrite would shed the rules that Atoll cannot keep, so a table that has any is refused
        // here.
        Transaction::update(table)?;
        let all = target.all_rows();
        let (tables, scan_inputs) =
            self.open(&[&all], Some(Table::pinned(target.name.clone(), table.clone()))).await?;
        let rows = self.bind_in(&all, &tables)?;
        let fields = table.declared_schema();
        let columns = fields.fields().iter().zip(plan::values(&rows)).enumerate().map(
            |(position, (field, (_, value)))| DraftColumn {
                field: Field::clone(field),
                value,
                origin: Some(position),
            },
        );
        let mut draft = Draft {
            columns: columns.collect(),
            layout: table.layout(),
            properties: table.properties().clone(),
            is_rewritten: false,
        };
        alterations
            .iter()
            .try_for_each(|one| draft.apply(one))
            .map_err(|error| self.problem(target, error))?;

        let definition = Definition {
            schema: draft.schema().into(),
            layout: draft.layout,
            properties: draft.properties,
        };
        let transaction = if draft.is_rewritten {
            let origins: Vec<_> = draft.columns.iter().map(|column| column.origin).collect();
            let mut transaction = Transaction::reshape(table, definition, &origins)?;
            let item = |column: DraftColumn| {
                Ok((column.field.name().clone(), rows.session.localize(&column.value)?))
            };
            let items: Vec<_> =
                draft.columns.into_iter().map(item).collect::<Result<_, SqlError>>()?;
            self.fill(&mut transaction, &plan::select(&rows, items), &tables, &scan_inputs).await?;
            transaction
        } else {
            Transaction::alter(table, definition)?
        };
        if draft.is_rewritten || transaction.redefines() {
            commit(transaction, "ALTER TABLE", []).await?;
        }
        Ok(())
    }
}

impl Draft {
    fn schema(&self) -> Schema {
        Schema::new(self.columns.iter().map(|column| column.field.clone()).collect::<Fields>())
    }

    fn apply(&mut self, alteration: &Alteration) -> Result<(), SqlError> {
        match alteration {
            Alteration::Add(column) => {
                self.require_free(&column.name)?;
                let field = create::field(column)?;
                self.is_rewritten |= column.not_null;
                self.columns.push(DraftColumn {
                    value: Scalar::null(field.data_type()),
                    field,
                    origin: None,
                });
            }
            Alteration::Drop { column, if_exists } => {
                match plan::require_field(&self.schema(), column) {
                    Err(_) if *if_exists => {}
                    position => {
                        let field = self.columns.remove(position?).field;
                        if self.layout.partition_by.iter().any(|name| same_name(name, field.name()))
                        {
                            let error = SqlError::new(format!(
                                "the table is partitioned by `{}`",
                                field.name()
                            ));
                            return Err(error
                                .at(column.span)
                                .with_help("CREATE OR REPLACE TABLE gives it another layout"));
                        }
                        self.layout.cluster_by.retain(|name| !same_name(name, field.name()));
                        self.is_rewritten = true;
                    }
                }
            }
            Alteration::Column(column, change) => self.change(column, change)?,
            Alteration::Comment(text) => set_unless_empty(&mut self.properties, COMMENT, text),
            Alteration::SetProperties(properties) => self.properties.extend(properties.clone()),
            Alteration::UnsetProperties(names) => {
                self.properties.retain(|name, _| !names.contains(name))
            }
            Alteration::ClusterBy(names) => {
                let schema = self.schema();
                let resolve = |name| {
                    plan::require_field(&schema, name).map(|at| schema.field(at).name().clone())
                };
                self.layout.cluster_by = names.iter().map(resolve).collect::<Result<_, _>>()?;
            }
        }
        Ok(())
    }

    fn change(&mut self, column: &Ident, change: &ColumnChange) -> Result<(), SqlError> {
        let position = plan::require_field(&self.schema(), column)?;
        if let ColumnChange::Name(name) = change
            && !same_name(&name.value, &column.value)
        {
            self.require_free(name)?;
        }
        let DraftColumn { field, value, .. } = &mut self.columns[position];
        let old = field.clone();
        match change {
            ColumnChange::Name(name) => {
                let Layout { partition_by, cluster_by } = &mut self.layout;
                let mentions = partition_by
                    .iter_mut()
                    .chain(cluster_by)
                    .filter(|own| same_name(own, old.name()));
                mentions.for_each(|own| own.clone_from(&name.value));
                field.set_name(&name.value);
            }
            ColumnChange::Type(typed) => {
                let comment = old
                    .metadata()
                    .get_key_value(COMMENT)
                    .map(|(key, text)| (key.clone(), text.clone()));
                *field = typed.clone().with_name(old.name()).with_nullable(old.is_nullable());
                field.metadata_mut().extend(comment);
                let cast = Matching::NamesOrPositions.cast(value.clone(), field.data_type());
                *value = cast
                    .and_then(|cast| cast.stored_in(field))
                    .map_err(|error| error.at(column.span))?;
            }
            ColumnChange::NotNull(not_null) => field.set_nullable(!not_null),
            ColumnChange::Comment(text) => {
                field.metadata_mut().insert(COMMENT.into(), text.clone());
                return Ok(());
            }
        }
        self.is_rewritten |= *field != old;
        Ok(())
    }

    fn require_free(&self, name: &Ident) -> Result<(), SqlError> {
        match plan::require_field(&self.schema(), name) {
            Ok(_) => {
                Err(SqlError::new(format!("there is a column `{}` already", name.value))
                    .at(name.span))
            }
            Err(_) => Ok(()),
        }
    }
}

fn comment_on(
    mut view: StoredView,
    query: &Query,
    alterations: &[Alteration],
) -> Result<StoredView, SqlError> {
    for alteration in alterations {
        if let Alteration::Comment(text) = alteration {
            set_unless_empty(&mut view.properties, COMMENT, text);
        } else if let Alteration::Column(column, ColumnChange::Comment(text)) = alteration {
            set_unless_empty(
                &mut view.comments,
                &plan::require_output(query, column)?.0.to_lowercase(),
                text,
            );
        }
    }
    Ok(view)
}

fn set_unless_empty(map: &mut BTreeMap<String, String>, key: &str, text: &str) {
    match text {
        "" => map.remove(key),
        _ => map.insert(key.into(), text.into()),
    };
}
