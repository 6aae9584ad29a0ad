//! Stored and temporary views. Both become definitions like those of model files, and so are bound
//! as those are.

use std::sync::Arc;

use atoll_ir::SqlError;
use atoll_project::Definition;
use atoll_project::entry::{Entry, StoredView};
use atoll_statements::{Body, COMMENT, Create, Object, Target};
use sqlparser::ast;

use super::Execution;
use crate::failure::Result;
use crate::plan;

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
            namespace: create.namespace.clone(),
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

    pub(super) fn definition(&self, target: &Target, body: Body) -> Definition {
        Definition::new(target.name.clone(), self.file, target.span, Ok(body), self.feeds.to_vec())
    }

    /// Whether a definition is one of this script's.
    pub(super) fn defines(&self, definition: &Definition) -> bool {
        Arc::ptr_eq(&definition.file, self.file)
    }
}
