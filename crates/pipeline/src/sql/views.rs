//! Views of each kind. All become definitions like those of model files, and so are bound and
//! refreshed as those are.

use std::sync::Arc;

use arrow::array::RecordBatch;
use atoll_engine::Strategy;
use atoll_ir::SqlError;
use atoll_project::Definition;
use atoll_project::entry::{Entry, StoredView};
use atoll_statements::{Body, COMMENT, Create, IfExists, Object, Target};
use sqlparser::ast;

use super::Execution;
use super::place::BY_STATEMENT;
use crate::failure::Result;
use crate::{Options, Refreshed, plan, records};

const REPORT: &str =
    "name STRING, status STRING, strategy STRING, reason STRING, rows_inserted BIGINT,
    rows_deleted BIGINT, files_read BIGINT, bytes_read BIGINT, seconds DOUBLE";

impl Execution<'_> {
    pub(super) async fn create_view(
        &self,
        target: &Target,
        create: &Create,
        query: &Arc<ast::Query>,
        text: &str,
    ) -> Result<()> {
        let place = self.place(target).await?;
        self.require_in_warehouse(target)?;
        if !self.may_create(target, Object::View, create.if_exists, place.object())? {
            return Ok(());
        }
        self.require_nothing_temporary(target, "view", &[query])?;
        self.view(target, create, query).await?;

        let (old, table) = (place.view(), &create.table);
        let mut view = StoredView {
            query: text.into(),
            dialect: self.project.dialect().to_string(),
            columns: table.column_names(),
            properties: table.properties.clone(),
            comments: old.map(|old| old.comments.clone()).unwrap_or_default(),
        };
        let commented = table
            .columns
            .iter()
            .filter_map(|c| Some((c.name.value.to_lowercase(), c.comment.clone()?)));
        view.comments.extend(commented);
        if let Some(comment) = old.and_then(|old| old.properties.get(COMMENT)) {
            view.properties.entry(COMMENT.into()).or_insert_with(|| comment.clone());
        }
        if old != Some(&view) {
            Entry::View(view).write(&place.home).await?;
        }
        Ok(())
    }

    /// For what is to be stored: a view or a function with these queries.
    pub(super) fn require_nothing_temporary(
        &self,
        target: &Target,
        kind: &str,
        queries: &[&ast::Query],
    ) -> Result<()> {
        let mut read =
            queries.iter().flat_map(|query| self.project.reads_of(query, self.feeds).views);
        let Some(Definition { name, .. }) = read.find(|view| self.defines(view)) else {
            return Ok(());
        };
        let its_kind = if name.is_of_function() { "function" } else { "view" };
        Err(self.problem(
            target,
            SqlError::new(format!("a stored {kind} cannot read the temporary {its_kind} `{name}`")),
        ))
    }

    /// The view that is to last for the rest of the script, unless one of its name is kept.
    pub(super) async fn temporary_view(
        &self,
        target: &Target,
        create: &Create,
        query: &Arc<ast::Query>,
    ) -> Result<Option<Definition>> {
        if self.project.definitions().get(&target.name).is_some_and(|view| self.defines(view)) {
            if !self.may_create(target, Object::View, create.if_exists, Some(Object::View))? {
                return Ok(None);
            }
        } else if let Some(held) = self.place(target).await?.object() {
            // A stored view that names the table would read this view in its place.
            let error = SqlError::new(format!(
                "a temporary view cannot have the name of the {held} `{}`",
                target.name
            ));
            return Err(self.problem(target, error));
        }
        self.view(target, create, query).await.map(Some)
    }

    /// A view's definition, once its query is known to bind.
    async fn view(
        &self,
        target: &Target,
        create: &Create,
        query: &Arc<ast::Query>,
    ) -> Result<Definition> {
        let columns = create.table.column_names();
        let body = Body::View {
            columns: columns.clone(),
            query: query.clone(),
            dialect: self.project.dialect(),
        };
        let view = self.definition(target, body);
        let project = self.project.with([view.clone()]);
        let (bound, ..) = Execution { project: &project, ..*self }.bind(query).await?;
        let named = if columns.is_empty() { Ok(bound) } else { bound.renamed(&columns) };
        named
            .and_then(|query| plan::schema(&query))
            .map_err(|error| self.problem(target, error))?;
        Ok(view)
    }

    pub(super) async fn materialize(
        &self,
        target: &Target,
        create: &Create,
        query: &Arc<ast::Query>,
    ) -> Result<RecordBatch> {
        // A damaged materialized view is repaired by its refresh.
        let place = self.open_place(target).await?;
        let place = if place.object() == Some(Object::Materialized) {
            place
        } else {
            self.undamaged(target, place)?
        };
        self.require_in_warehouse(target)?;
        if !self.may_create(target, Object::Materialized, create.if_exists, place.object())? {
            return records::batch(REPORT, &[Refreshed::unchanged(target.name.to_string())]);
        }
        let mut site = self.site(target, &place, create.location.as_ref()).await?;
        let replaces = create.if_exists == IfExists::Replace;
        if !replaces
            && site.current.as_ref().is_some_and(|table| atoll_engine::Kind::of(table).is_none())
        {
            let error = SqlError::new(format!("there is a table at {}", site.handle.location()));
            return Err(self.problem(
                target,
                error.with_help("CREATE OR REPLACE MATERIALIZED VIEW replaces it"),
            ));
        }

        let mut table = create.table.clone();
        table.properties.insert(BY_STATEMENT.0.into(), BY_STATEMENT.1.into());
        let mut model = self.definition(target, Body::Materialized { table, query: query.clone() });
        model.location = Some(site.handle.location().clone());
        let is_rebuilt = replaces && place.object() == Some(Object::Materialized);
        let strategy = if is_rebuilt { Strategy::Full } else { self.runner.options.strategy };
        let options = Options { strategy, log: None, ..self.runner.options.clone() };
        site.prepare().await?;
        let built = self.refresh_and_log(model, &options).await;
        records::batch(REPORT, &site.settle(&place, built).await?)
    }

    async fn refresh_and_log(
        &self,
        model: Definition,
        options: &Options,
    ) -> Result<Vec<Refreshed>> {
        let name = model.name.clone();
        let reports = self.project.with([model]).only(&name).refresh(options).await?;
        let unlogged = self.project.log_events(&reports).await.err().map(|problem| problem.message);
        let warnings = reports.iter().flat_map(|report| &report.warnings).chain(&unlogged);
        warnings.for_each(|warning| options.observer.warned(warning));
        match reports.iter().find_map(|report| report.error.clone()) {
            Some(problem) => Err(problem.into()),
            None => Ok(reports),
        }
    }

    pub(super) fn definition(&self, target: &Target, body: Body) -> Definition {
        Definition::new(target.name.clone(), self.file, target.span, Ok(body), self.feeds.to_vec())
    }

    /// Whether a definition is one of this script's.
    pub(super) fn defines(&self, definition: &Definition) -> bool {
        Arc::ptr_eq(&definition.file, self.file)
    }
}
