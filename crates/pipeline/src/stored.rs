//! The models that statements made, as dbt's are. No file defines them: each has its statement
//! beside its table.

use atoll_ir::{SqlError, TableName};
use atoll_lake::Snapshot;
use atoll_project::entry::{Entry, StoredModel};
use atoll_project::{Definition, Folder, Warehouse};
use atoll_statements::Body;
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::tables::{OPENED_AT_ONCE, other_name_of_a_model};
use crate::{Problem, Project};

/// The property, and its value, of such a model's table.
const BY_STATEMENT: (&str, &str) = ("atoll.definedBy", "statement");

pub(crate) fn is_by_statement(table: &Snapshot) -> bool {
    table.properties().contains_key(BY_STATEMENT.0)
}

pub(crate) fn mark_as_by_statement(body: &mut Body) {
    if let Body::Materialized { table, .. } | Body::Streaming { table: Some(table), .. } = body {
        table.properties.insert(BY_STATEMENT.0.into(), BY_STATEMENT.1.into());
    }
}

impl Project {
    /// For a command that writes: the project with the models that statements made, if it has no
    /// others or the terms of a selection name something that it lacks.
    pub async fn with_models_to_run(&self, terms: &[String]) -> Result<Self, Problem> {
        let is_known = |name: &TableName| {
            self.definitions().contains_key(name) || self.jobs().all.contains_key(name)
        };
        let has_own =
            !self.jobs().all.is_empty() || self.definitions().values().any(|own| !own.is_view());
        if has_own && self.terms(terms).all(|term| is_known(&term.name)) {
            return Ok(self.clone());
        }
        self.with_stored().await
    }

    /// For a command that only reads, to which no terms mean every model there is.
    pub async fn with_models_to_show(&self, terms: &[String]) -> Result<Self, Problem> {
        if terms.is_empty() {
            self.with_stored().await
        } else {
            self.with_models_to_run(terms).await
        }
    }

    /// The warehouse's views come too, since they link those models.
    async fn with_stored(&self) -> Result<Self, Problem> {
        let warehouse = Warehouse::of(self);
        let mut folders = warehouse.tables().await?;
        folders.retain(|folder| !self.definitions().contains_key(&folder.name));
        let reading = folders.into_iter().map(|folder| self.stored_in(folder)).collect_vec();
        let found: Vec<_> = stream::iter(reading).buffered(OPENED_AT_ONCE).collect().await;
        if found.iter().flatten().all(|stored| stored.location.is_none()) {
            return Ok(self.clone());
        }
        let project = Self { parsed: self.parsed.including(found.into_iter().flatten()) };
        let read = project.definitions().values().flat_map(|model| &model.references);
        let mut aliases = Vec::new();
        for name in read.map(|(name, _)| name).unique().collect_vec() {
            aliases.extend(other_name_of_a_model(&project, &warehouse, name).await?);
        }
        Ok(Self { parsed: project.parsed.including(aliases) })
    }

    /// A view that cannot be read is left to fail the models that read it.
    async fn stored_in(&self, Folder { name, location: home, .. }: Folder) -> Option<Definition> {
        let (location, model) = match StoredModel::read(&home).await.transpose() {
            Some(model) => (home, model),
            None => match Entry::read(&home).await.ok()?? {
                Entry::Link(path) => {
                    let location = self.locate(&path).ok()?;
                    let model: Result<_, SqlError> =
                        StoredModel::read(&location).await.transpose()?;
                    (location, model)
                }
                Entry::View(view) => {
                    // A table that has taken the view's place comes first.
                    let log = home.join(atoll_lake::LOG_FOLDER).children().await.ok()?;
                    let view = Definition::stored(name, view, self.scope());
                    return (log.is_empty() && view.is_view()).then_some(view);
                }
            },
        };
        let mut model = Definition::stored_model(name, model, self.scope());
        model.body.iter_mut().for_each(mark_as_by_statement);
        model.location = Some(location);
        Some(model)
    }
}
