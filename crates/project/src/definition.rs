//! One model, view or function, whether a file defines it or the warehouse holds it.

use std::sync::Arc;

use atoll_ir::{Dialect, SqlError, TableName, referenced_tables};
use atoll_lake::Location;
use atoll_scalar::time_zone_named;
use atoll_statements::{
    Body, Command, Create, Feed, Made, Scope, Select, Timing, parse_script, plain,
};
use atoll_types::datetime::Zone;
use indexmap::IndexMap;
use itertools::Itertools;
use sqlparser::tokenizer::Span;

use crate::entry::{StoredFunction, StoredModel, StoredView};
use crate::{File, Problem};

pub(crate) type Definitions = IndexMap<TableName, Definition>;

/// A model, a view or a function. One that is wrong counts as a model that fails.
#[derive(Clone)]
pub struct Definition {
    pub name: TableName,
    pub body: Result<Body, Problem>,
    pub file: Arc<File>,
    pub span: Span,
    /// The tables and views that it names.
    pub references: Vec<(TableName, Span)>,
    pub feeds: Vec<Feed>,
    /// The file of each flow, for a streaming table.
    pub flow_files: Vec<Arc<File>>,
    /// For a model that a statement defines, and no file: its folder.
    pub location: Option<Location>,
    /// Whether that statement is being run, and has found that it may replace what is there.
    pub takes_over: bool,
    /// Whether it is a view or a function that is in no schema.
    pub(crate) is_temporary: bool,
    /// About how it is written. They come with each of its reports.
    pub warnings: Vec<String>,
    /// If its file sets one. A view or a function has that of whatever reads it.
    pub time_zone: Option<Zone>,
}

impl Definition {
    pub fn new(
        name: TableName,
        file: &Arc<File>,
        span: Span,
        body: Result<Body, Problem>,
        feeds: Vec<Feed>,
    ) -> Self {
        let named = body.iter().flat_map(Body::queries).flat_map(referenced_tables);
        let references =
            named.filter_map(|(name, span)| match feeds.iter().find(|feed| feed.name == name) {
                Some(feed) => feed.table().map(|table| (table.clone(), span)),
                None => Some((plain(&name), span)),
            });
        let references = references.unique_by(|(name, _)| name.clone()).collect();
        let flows = if let Ok(Body::Streaming { flows, .. }) = &body { flows.len() } else { 0 };
        let flow_files = vec![file.clone(); flows];
        Self {
            name,
            body,
            file: file.clone(),
            span,
            references,
            feeds,
            flow_files,
            location: None,
            takes_over: false,
            is_temporary: false,
            warnings: Vec::new(),
            time_zone: None,
        }
    }

    /// A view of the warehouse. Its text stands in for a file.
    pub fn stored(name: TableName, view: StoredView, scope: &Scope) -> Self {
        let file = Arc::new(File::of_text(&format!("the view {name}"), &view.query));
        let parsed = view.dialect.parse().and_then(|dialect| {
            atoll_statements::parse_view(
                &view.query,
                view.columns,
                dialect,
                &scope.within(view.namespace),
            )
        });
        Self::of_stored(name, &file, parsed)
    }

    /// A function of the warehouse.
    pub fn stored_function(name: TableName, function: StoredFunction, scope: &Scope) -> Self {
        let file = Arc::new(File::of_text(&format!("the function {name}"), &function.definition));
        let parsed = function.dialect.parse().and_then(|dialect| {
            atoll_statements::parse_function(
                &function.definition,
                dialect,
                &scope.within(function.namespace),
            )
        });
        Self::of_stored(name, &file, parsed)
    }

    /// A model that a statement made. Its table may have been renamed since.
    pub fn stored_model(
        name: TableName,
        model: Result<StoredModel, SqlError>,
        scope: &Scope,
    ) -> Self {
        let text = model.as_ref().map_or("", |model| &model.statement);
        let file = Arc::new(File::of_text(&format!("the statement that made {name}"), text));
        let mut time_zone = None;
        let parsed = model.and_then(|model| {
            time_zone = model.time_zone.as_deref().map(time_zone_named).transpose()?;
            let scope = scope.within(model.namespace);
            match parse_script(&model.statement, model.dialect.parse()?, &scope)?.pop() {
                Some((
                    Command::Create(_, Create { made: Made::Model { body, .. }, .. }),
                    feeds,
                )) => Ok((*body, feeds)),
                _ => Err(SqlError::new("it makes no model")),
            }
        });
        Self { time_zone, ..Self::of_stored(name, &file, parsed) }
    }

    /// A view that is just another name for a table.
    pub fn alias(name: TableName, table: &TableName) -> Self {
        let query = Select::from(Select::table(table, Span::empty(), None)).query().into();
        let body = Body::View { columns: Vec::new(), query, dialect: Dialect::Spark };
        let file = Arc::new(File::of_text(&name.to_string(), ""));
        Self::of_stored(name, &file, Ok((body, Vec::new())))
    }

    fn of_stored(
        name: TableName,
        file: &Arc<File>,
        parsed: Result<(Body, Vec<Feed>), SqlError>,
    ) -> Self {
        match parsed {
            Ok((body, feeds)) => Self::new(name, file, Span::empty(), Ok(body), feeds),
            Err(error) => {
                Self::new(name, file, Span::empty(), Err(file.problem(error)), Vec::new())
            }
        }
    }

    /// Whether it only adds flows to a table that another statement is to declare.
    pub(crate) fn is_flow(&self) -> bool {
        matches!(self.body, Ok(Body::Streaming { table: None, .. }))
    }

    pub(crate) fn is_completed_by(&self, other: &Self) -> bool {
        let are_streaming =
            [self, other].iter().all(|both| matches!(both.body, Ok(Body::Streaming { .. })));
        are_streaming && (self.is_flow() || other.is_flow())
    }

    /// Takes in another statement about the same streaming table. The one that declares it gives
    /// the place.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        if !other.is_flow() {
            std::mem::swap(self, &mut other);
        }
        if self.time_zone != other.time_zone {
            let error = SqlError::new(format!(
                "the flows into `{}` are in different time zones",
                self.name
            ));
            return self.fail(error.with_help("put the same SET TIME ZONE before each"));
        }
        let (Ok(Body::Streaming { flows, .. }), Ok(Body::Streaming { flows: more, .. })) =
            (&mut self.body, other.body)
        else {
            return;
        };
        if let Some(twin) =
            more.iter().find(|flow| flows.iter().any(|known| known.name == flow.name))
        {
            let error =
                SqlError::new(format!("two flows into `{}` are called `{}`", self.name, twin.name))
                    .at(twin.span);
            self.body =
                Err(other.file.problem(error.with_help("name each with CREATE FLOW name AS …")));
            return;
        }
        flows.extend(more);
        // A span means nothing in another file.
        let is_alongside = Arc::ptr_eq(&self.file, &other.file);
        let placed = |(name, span)| (name, if is_alongside { span } else { Span::empty() });
        self.references.extend(other.references.into_iter().map(placed));
        self.feeds.extend(other.feeds);
        self.warnings.extend(other.warnings);
        self.flow_files.extend(other.flow_files);
    }

    /// Whether it stores nothing, and stands for its text: a view or a function.
    pub fn is_view(&self) -> bool {
        matches!(self.body, Ok(Body::View { .. } | Body::Function(_)))
    }

    /// When a resident process is to refresh it.
    pub fn timing(&self) -> Option<&Timing> {
        match &self.body {
            Ok(Body::Materialized { table, .. } | Body::Streaming { table: Some(table), .. }) => {
                table.timing.as_ref()
            }
            _ => None,
        }
    }

    /// Places an error in this definition's file: at its name, unless the error knows better.
    pub fn problem(&self, error: SqlError) -> Problem {
        self.file.problem(error.at(self.span))
    }

    pub(crate) fn fail(&mut self, error: SqlError) {
        self.body = Err(self.problem(error));
    }
}
