//! Materialized views and streaming tables that a statement makes or refreshes. They become
//! definitions like those of model files, and so are refreshed as those are.

use arrow::array::RecordBatch;
use atoll_engine::{Kind, Strategy};
use atoll_ir::SqlError;
use atoll_lake::Location;
use atoll_project::entry::StoredModel;
use atoll_statements::{Body, Create, IfExists, Object, Target};
use sqlparser::tokenizer::Span;

use super::Execution;
use crate::failure::Result;
use crate::stored::mark_as_by_statement;
use crate::{Options, Refreshed, Selection, records};

const REPORT: &str =
    "name STRING, status STRING, strategy STRING, reason STRING, rows_inserted BIGINT,
    rows_deleted BIGINT, files_read BIGINT, bytes_read BIGINT, seconds DOUBLE";

impl Execution<'_> {
    /// `text` is where the whole statement stands in the script.
    pub(super) async fn create_model(
        &self,
        target: &Target,
        create: &Create,
        body: &Body,
        text: Span,
    ) -> Result<RecordBatch> {
        let object = if let Body::Streaming { .. } = body {
            Object::Streaming
        } else {
            Object::Materialized
        };
        // A damaged model is repaired by its refresh, or that says how to.
        let place = self.open_place(target).await?;
        let place =
            if place.object() == Some(object) { place } else { self.undamaged(target, place)? };
        self.require_in_warehouse(target)?;
        if !self.may_create(target, object, create.if_exists, place.object())? {
            return records::batch(REPORT, &[Refreshed::unchanged(target.name.to_string())]);
        }
        let mut site = self.site(target, &place, create.location.as_ref()).await?;
        let replaces = create.if_exists == IfExists::Replace;
        if !replaces && site.current.as_ref().is_some_and(|table| Kind::of(table).is_none()) {
            let error = SqlError::new(format!("there is a table at {}", site.handle.location()));
            return Err(self.problem(
                target,
                error.with_help("CREATE OR REPLACE MATERIALIZED VIEW replaces it"),
            ));
        }
        let location = site.handle.location().clone();
        StoredModel::check_format(&location).await?;

        let mut model = self.definition(target, body.clone());
        model.body.iter_mut().for_each(mark_as_by_statement);
        (model.location, model.takes_over) = (Some(location.clone()), true);
        let is_rebuilt = replaces && place.object() == Some(object);
        let options = Options {
            strategy: if is_rebuilt { Strategy::Full } else { self.runner.options.strategy },
            full_refresh: is_rebuilt && object == Object::Streaming,
            ..self.runner.options.clone()
        };
        site.prepare().await?;
        let built =
            self.refresh_and_log(&self.project.with([model]).only(&target.name), options).await;
        let reports = site.settle(&place, built).await?;
        self.store(target, create, body, text, &location).await?;
        records::batch(REPORT, &reports)
    }

    /// Keeps the statement beside the table, once that is built from it.
    async fn store(
        &self,
        target: &Target,
        create: &Create,
        body: &Body,
        text: Span,
        table: &Location,
    ) -> Result<()> {
        if self.require_nothing_temporary(target, "model", &body.queries()).is_err() {
            self.runner.options.observer.warned(&format!(
                "`{}` reads a temporary view or function, so only its statement can refresh it",
                target.name
            ));
            return Ok(StoredModel::remove(table).await?);
        }
        let stored = StoredModel {
            statement: self.file.text_at(text).into(),
            dialect: self.project.dialect().to_string(),
            namespace: create.namespace.clone(),
            time_zone: self.time_zone.map(|zone| zone.to_string()),
        };
        if !StoredModel::read(table).await.is_ok_and(|old| old.as_ref() == Some(&stored)) {
            stored.write(table).await?;
        }
        Ok(())
    }

    pub(super) async fn refresh_model(
        &self,
        target: &Target,
        full_refresh: bool,
    ) -> Result<RecordBatch> {
        let terms = [target.name.to_string()];
        let project = self.project.in_zone(None).with_models_to_run(&terms).await?;
        if project.definitions().get(&target.name).is_none_or(|model| model.is_view()) {
            let error =
                SqlError::new(format!("there is no model `{}` whose query is known", target.name));
            return Err(self.problem(target, error.with_help("CREATE OR REFRESH gives it one")));
        }
        let options = Options { full_refresh, ..self.runner.options.clone() };
        records::batch(REPORT, &self.refresh_and_log(&project.only(&target.name), options).await?)
    }

    async fn refresh_and_log(&self, model: &Selection, options: Options) -> Result<Vec<Refreshed>> {
        let options = Options { log: None, ..options };
        let reports = model.refresh(&options).await?;
        let unlogged = self.project.log_events(&reports).await.err().map(|problem| problem.message);
        let warnings = reports.iter().flat_map(|report| &report.warnings).chain(&unlogged);
        warnings.for_each(|warning| options.observer.warned(warning));
        match reports.iter().find_map(|report| report.error.clone()) {
            Some(problem) => Err(problem.into()),
            None => Ok(reports),
        }
    }
}
