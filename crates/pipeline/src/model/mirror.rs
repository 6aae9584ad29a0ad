//! The hidden table that holds what the files at a path do, for a materialized view that reads
//! them.

use arrow::datatypes::SchemaRef;
use atoll_engine::{ScanInput, StreamCheckpoint};
use atoll_lake::{Definition, Location, Snapshot, TableHandle};
use atoll_project::Reads;
use atoll_statements::{Feed, FeedKind, FileFeed, Select};
use atoll_types::datetime::Zone;
use sqlparser::ast;

use crate::failure::Result;
use crate::load::{Intake, Loader, Spec, Start, Target};
use crate::walk::Task;
use crate::{Problem, plan};

/// The folder of a view's mirrors, and the name of each one's flow.
pub(super) const FILES: &str = "files";

pub(super) struct Mirror<'a> {
    task: &'a Task,
    /// As a stream.
    pub(super) feed: Feed,
    files: &'a FileFeed,
    query: ast::Query,
    pub(super) handle: TableHandle,
}

impl<'a> Mirror<'a> {
    /// The mirror of a feed, within `folder`, if the feed is all the files at a path.
    pub(super) fn of(task: &'a Task, feed: &'a Feed, folder: &Location) -> Option<Self> {
        let FeedKind::Files(files) = &feed.kind else { return None };
        let kind = FeedKind::Files(FileFeed { streaming: true, ..*files.clone() }.into());
        let query = Select::from(Select::table(&feed.name, feed.span, None)).query();
        // What its timestamps mean depends on the zone.
        let zone =
            Some(task.tables.project().session().time_zone).filter(|zone| *zone != Zone::UTC);
        let name = feed.name.key() + &zone.map(|zone| format!(" {zone}")).unwrap_or_default();
        let handle =
            TableHandle::at(&folder.join(&name.replace([' ', '/', ':'], "_").replace('+', "plus")));
        (!files.streaming).then(|| Self {
            task,
            feed: Feed { kind, ..feed.clone() },
            files,
            query,
            handle,
        })
    }

    /// For what writes nothing: a mirror that is damaged is as good as none, since a refresh makes
    /// it anew.
    pub(super) async fn inspect(&self) -> Result<Loader<'a>> {
        match self.open(Start::Resume).await {
            Err(failure) if failure.damaged_file().is_some() => self.open(Start::Over).await,
            opened => opened,
        }
    }

    pub(super) async fn open(&self, start: Start) -> Result<Loader<'a>> {
        let (Task { runner, tables, .. }, found) = (self.task, self.handle.salvage().await?);
        let mut loader =
            Loader::open(runner, tables, found, StreamCheckpoint::Stream, start).await?;
        loader.mirror(&tables.project().landing(self.files).await?).await?;
        Ok(loader)
    }

    /// The table, and its rows as the files themselves give them; nothing if the files are no
    /// longer as they were.
    pub(super) async fn originals(&self) -> Result<Option<(Snapshot, ScanInput)>> {
        let (loader, landing) =
            (self.inspect().await?, self.task.tables.project().landing(self.files).await?);
        let originals = loader.originals(landing).await?;
        Ok(loader.current.zip(originals.map(|input| input.scan_input(&self.task.runner))))
    }

    pub(super) fn specs(&self) -> [Spec<'_>; 1] {
        let (reads, file) =
            (Reads { feeds: vec![&self.feed], ..Reads::default() }, &*self.task.definition().file);
        [Spec {
            name: FILES.into(),
            once: false,
            query: &self.query,
            reads,
            snapshots: None,
            file,
            span: self.feed.span,
        }]
    }

    /// Its columns are just those of the files.
    pub(super) fn shape(
        intakes: &[Intake],
        _: Option<SchemaRef>,
    ) -> Result<Target<'static>, Problem> {
        let query = intakes[0].query.clone();
        let (schema, layout, properties) =
            (plan::schema(&query)?, Default::default(), Default::default());
        let definition = Definition { schema, layout, properties };
        Ok(Target {
            definition,
            queries: vec![query],
            identities: Vec::new(),
            expectations: &[],
            admit: None,
        })
    }
}
