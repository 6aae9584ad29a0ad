//! Whether a stage is no longer defined as its table was built, and what has changed.

use arrow::datatypes::{Field, Schema};
use atoll_ir::{Dialect, Node, Source, TableName};
use atoll_lake::Snapshot;
use atoll_scalar::column_type_name;
use itertools::Itertools;

use super::progress::Pin;
use super::stage_table::StageTable;
use crate::{Inputs, Model, Reason};

impl StageTable<'_> {
    pub(crate) fn is_edited(&self) -> bool {
        self.has_other_plan() || self.changed_clause().is_some()
    }

    /// Who changed the plan of a table that [`Self::is_edited`].
    pub(crate) fn edit(&self) -> Reason {
        if self.corrections.is_empty() {
            Reason::Edited
        } else {
            Reason::Corrected(self.corrections.join("; and "))
        }
    }

    /// Tells an edit of the query from one of the table's clauses, and from a change in the columns
    /// of a source, which the same text turns into another plan. It opens old versions to do so.
    pub(crate) async fn what_changed(&self, model: &Model, inputs: &Inputs) -> Reason {
        if let Some(clause) = self.changed_clause().filter(|_| !self.has_other_plan()) {
            return Reason::Redefined(format!("its {clause} changed"));
        }
        for source in model.query.rel.sources() {
            let Source::Table(name) = source else { continue };
            let pin = self.record.as_ref().and_then(|record| record.tables.get(&name.key()));
            let change = match (pin, inputs.tables.get(&name)) {
                (None, _) => None,
                (Some(_), None) => Some(format!("the columns of `{name}` are about to change")),
                (Some(then), Some(now)) => self.changed_columns(model, &name, then, now).await,
            };
            if let Some(change) = change {
                return Reason::Redefined(change);
            }
        }
        Reason::Edited
    }

    async fn changed_columns(
        &self,
        model: &Model,
        name: &TableName,
        then: &Pin,
        now: &Snapshot,
    ) -> Option<String> {
        let source = match self.home.holds(now.location()) {
            true => "its files or events".into(),
            false => format!("`{name}`"),
        };
        if then.id != now.id() {
            return Some(format!("{source} was dropped and made again"));
        }
        let Ok(old) = now.at(then.version).await else {
            return Some(format!(
                "its query changed, or the columns of {source}, whose history is too short to tell"
            ));
        };
        let (old, new, own) = (old.schema(), now.schema(), self.table.as_ref()?.schema());
        let type_of = |field| column_type_name(field, Dialect::Spark);
        let read = columns_read(model, name);
        let changed = read.iter().filter_map(|column| {
            let is = type_of(find(&new, column)?);
            match find(&old, column).map(type_of) {
                None => Some(format!("`{column}` is new")),
                Some(was) => (was != is).then(|| format!("`{column}` was {was} and is {is}")),
            }
        });
        let gone = (old.fields().iter().map(|field| field.name()))
            .filter(|column| find(&new, column).is_none() && find(&own, column).is_some())
            .map(|column| format!("`{column}` is gone"));
        let changes = changed.chain(gone).join(", ");
        (!changes.is_empty()).then(|| format!("the columns of {source} changed: {changes}"))
    }

    fn has_other_plan(&self) -> bool {
        let (Some(table), Some(record)) = (&self.table, &self.record) else { return false };
        let names = |schema: &Schema| {
            schema.fields().iter().map(|field| field.name().clone()).collect_vec()
        };
        record.fingerprint != self.stage.fingerprint
            || names(&table.schema()) != names(&self.definition.schema)
    }

    fn changed_clause(&self) -> Option<&'static str> {
        let (own, record) = (self.table.as_ref()?.layout(), self.record.as_ref()?);
        let lower = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect_vec();
        let layout = &self.definition.layout;
        let clauses = [
            ("table properties", record.properties != self.declared_properties),
            ("partitioning", lower(&own.partition_by) != lower(&layout.partition_by)),
            ("clustering", lower(&own.cluster_by) != lower(&layout.cluster_by)),
        ];
        clauses.into_iter().find_map(|(clause, has_changed)| has_changed.then_some(clause))
    }
}

fn columns_read(model: &Model, table: &TableName) -> Vec<String> {
    let (nodes, source) = (model.query.rel.nodes(), Source::Table(table.clone()));
    let scans = nodes.iter().filter_map(|rel| match rel.node() {
        Node::Scan(scan) if scan.source == source => Some(&scan.columns),
        _ => None,
    });
    scans.flatten().map(|(_, name)| name.clone()).unique().collect()
}

fn find<'s>(schema: &'s Schema, name: &str) -> Option<&'s Field> {
    let mut fields = schema.fields().iter();
    fields.find(|field| field.name().to_lowercase() == name.to_lowercase()).map(|field| &**field)
}
