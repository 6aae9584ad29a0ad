//! Plans one flow: finds what is new in its streams, and binds its query over just that.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use atoll_engine::{Inputs, ScanInput};
use atoll_ingest::{File, Landing};
use atoll_ir::{JoinKind, Node, Query, Rel, Source, SqlError, TableName};
use atoll_kafka::Unread;
use atoll_lake::{Appended, Change, ContentId, Files, Snapshot};
use atoll_statements::{Feed, FeedKind, WhichVersion};

use super::progress::{Taken, stamp};
use super::{Attempt, FileInput, Loader, Spec, kafka, provide, snapshots, supply};
use crate::failure::{Failure, Remedy, Result, START_OVER};
use crate::plan;
use crate::runner::ScanInputs;
use crate::tables::Table;

/// A flow that is ready to run.
pub(crate) struct Intake {
    /// Its place among the specs.
    pub(crate) index: usize,
    pub(crate) query: Query,
    /// Whether it has anything to read, or any progress to record.
    pub(crate) is_due: bool,
    pub(crate) new_files: usize,
    pub(crate) new_rows: u64,
    /// For a flow of snapshots: the version of the one that it reads, as a table of one value.
    pub(crate) version: Option<RecordBatch>,
    pub(super) inputs: Inputs,
    pub(super) scan_inputs: ScanInputs,
    pub(super) file_inputs: Vec<FileInput>,
    pub(super) topics: Vec<Arc<Unread>>,
    /// Its progress once it has run, but for the files and topics.
    pub(super) next: Taken,
}

impl Loader<'_> {
    pub(super) async fn intake(
        &self,
        index: usize,
        spec: &Spec<'_>,
        attempt: &mut Attempt,
    ) -> Result<Intake> {
        let earlier = self.progress.flows.get(&spec.name);
        let (mut tables, mut next) = (self.tables.clone(), self.taken_by(spec).await?);
        let (mut scan_inputs, mut file_inputs) = (ScanInputs::new(), Vec::new());
        let (mut is_due, mut new_rows) = (earlier.is_none(), 0);
        let mut reached_now = Vec::new();
        let version = match &spec.snapshots {
            Some(all) => Some(
                snapshots::next_version(spec, all, next.snapshot.as_ref(), self.runner, &tables)
                    .await?,
            ),
            None => None,
        };
        let mut topics = Vec::new();
        for stream in kafka::streams(spec, &next, self.tables).await? {
            stream.supply(self.runner, &mut tables, &mut scan_inputs);
            new_rows += stream.unread.offsets();
            is_due |= stream.unread.offsets() > 0;
            topics.push(stream.unread);
        }
        for feed in &spec.reads.feeds {
            match &feed.kind {
                FeedKind::SnapshotVersion(WhichVersion::Current)
                    if let Some(version) = &version =>
                {
                    supply(&feed.name, version.clone(), &mut tables, &mut scan_inputs)
                }
                // The view's own streams are among the flow's feeds.
                FeedKind::Appended { table, skip_change_commits }
                    if tables.project().is_streaming_view(table) =>
                {
                    tables.see_through(feed, table);
                    if *skip_change_commits {
                        let error = SqlError::new(format!(
                            "`{table}` is a view, and has no commits of its own"
                        ));
                        tables.refuse(
                            feed,
                            error.with_help("put SKIPCHANGECOMMITS on the STREAM in the view"),
                        );
                    }
                }
                FeedKind::Appended { table, skip_change_commits } => {
                    tables.alias(feed, table);
                    let Some(Ok(Table { snapshot: Some(source), .. })) = self.tables.get(table)
                    else {
                        continue;
                    };
                    let key = table.key();
                    let (taken, content) =
                        (next.tables.get(&key), next.contents.get(&key).copied());
                    let files =
                        appended(table, source, taken, content, *skip_change_commits).await?;
                    new_rows += files.rows();
                    let reached = (source.id().to_owned(), source.version());
                    if taken != Some(&reached) {
                        is_due = true;
                        reached_now.push((key, reached, source.content_id()));
                    }
                    scan_inputs.insert(feed.name.clone(), ScanInput::Files(files));
                }
                FeedKind::Files(files) if files.streaming => {
                    let landing = tables.project().landing(files).await?;
                    let new = self.new_files(&next, &landing, attempt).await?;
                    let input = match self.is_mirror {
                        true => self.mirrored(files, new, &mut next).await?,
                        false => {
                            let settled = next.columns(&landing.path)?;
                            FileInput::new(landing, new, settled.as_ref(), attempt.depth).await?
                        }
                    };
                    input.require_columns()?;
                    is_due |= !input.files.is_empty();
                    tables.insert(input.table(feed, files.with_metadata));
                    scan_inputs.insert(feed.name.clone(), input.scan_input(self.runner));
                    file_inputs.push(input);
                }
                FeedKind::Kafka { streaming: true, .. } => {}
                _ => provide(feed, self.runner, &mut tables, &mut scan_inputs).await?,
            }
        }
        for (key, reached, content) in reached_now {
            next.contents.extend(content.map(|content| (key.clone(), content)));
            next.tables.insert(key, reached);
        }
        let new_files = file_inputs.iter().map(|input| input.files.len()).sum();
        let query = plan::bind(spec.query, &tables, &spec.reads, |error| spec.problem(error))
            .map_err(|problem| {
                // The column that it lacks may be further on in the files.
                Failure { problem, remedy: (new_files > 0).then_some(Remedy::WholeFiles) }
            })?;
        let streams =
            spec.reads.feeds.iter().copied().filter(|feed| feed.is_stream()).collect::<Vec<_>>();
        if let Some(version) = &version {
            is_due = snapshots::note(spec, (&query, version), &tables, &mut next).await?;
        } else if !spec.once {
            require_row_by_row(&query.rel, &streams).map_err(|error| spec.problem(error))?;
        }
        let inputs = tables.inputs(self.runner.options.now);
        let query = Query { order: Vec::new(), ..query };
        Ok(Intake {
            index,
            query,
            is_due,
            new_files,
            new_rows,
            version,
            inputs,
            scan_inputs,
            file_inputs,
            topics,
            next,
        })
    }

    /// What a flow has taken, in terms of the paths that it reads now.
    pub(super) async fn taken_by(&self, spec: &Spec<'_>) -> Result<Taken> {
        let mut taken = self.progress.flows.get(&spec.name).cloned().unwrap_or_default();
        taken.follow_edits(&self.landings(spec).await?)?;
        Ok(taken)
    }

    /// The paths that a flow streams.
    pub(super) async fn landings(&self, spec: &Spec<'_>) -> Result<Vec<Landing>> {
        let mut landings = Vec::new();
        for feed in &spec.reads.feeds {
            if let FeedKind::Files(files) = &feed.kind
                && files.streaming
            {
                landings.push(self.tables.project().landing(files).await?);
            }
        }
        Ok(landings)
    }

    /// The files that a flow has yet to take. None is opened.
    pub(super) async fn new_files(
        &self,
        taken: &Taken,
        landing: &Landing,
        attempt: &mut Attempt,
    ) -> Result<Vec<File>> {
        let mut files = landing.list().await?;
        attempt.may_leave_out |= landing.options.ignores_corrupt_files();
        files.retain(|file| match taken.files.get(&file.path).filter(|_| !self.retakes) {
            None => !attempt.left_out.contains_key(&file.path),
            Some(then) if landing.options.allows_overwrites() => *then != stamp(file),
            Some(&(size, _)) => {
                if size != file.size {
                    attempt.altered.insert(file.path.clone());
                }
                false
            }
        });
        Ok(files)
    }
}

/// The rows that a stream has yet to yield: at first all that the table holds, and then what is
/// appended.
async fn appended(
    name: &TableName,
    table: &Snapshot,
    taken: Option<&(String, atoll_lake::Version)>,
    content: Option<ContentId>,
    skip_change_commits: bool,
) -> Result<Files> {
    let Some((id, version)) = taken else { return Ok(table.files()) };
    let lost = |what: String| {
        Err(Failure::new(format!("{what}, so the stream cannot go on")).with_help(START_OVER))
    };
    if id != table.id() || !table.follows(*version).await? {
        let has_moved =
            |latest: Snapshot| (latest.id(), latest.version()) != (table.id(), table.version());
        return match table.latest().await?.is_some_and(has_moved) {
            true => Err(atoll_engine::Error::Raced.into()),
            false if id != table.id() => lost(format!("`{name}` was dropped and made again")),
            false => lost(format!("`{name}` no longer has version {version} in its history")),
        };
    }
    if let Some(content) = content
        && table.has_forked_from(*version, content).await?
    {
        return lost(format!(
            "the history of `{name}` was rewritten, and version {version} is not what was read"
        ));
    }
    if *version == table.version() {
        return Ok(Change::none(table.files()).added);
    }
    match table.appended_since(*version).await {
        Err(atoll_lake::Error::HistoryUnavailable { .. }) => {
            lost(format!("`{name}` has no history back to version {version}"))
        }
        Ok(Appended { first_change: Some(change), .. }) if !skip_change_commits => Err(Failure::new(format!(
            "version {change} of `{name}` updates or deletes rows, and a stream takes only appends; make this a \
             materialized view, or pass over such commits by reading STREAM {name} WITH (SKIPCHANGECOMMITS)"
        ))
        .with_help(format!("to get past this one commit, {START_OVER}"))),
        Ok(Appended { vacuumed: Some(path), .. }) => {
            lost(format!("rows of `{name}` were rewritten and vacuumed before its stream read them ({path} is gone)"))
        }
        appended => Ok(appended?.files),
    }
}

/// Requires that running a plan on each new part of its streams gives what running it on the whole
/// would.
fn require_row_by_row(plan: &Rel, streams: &[&Feed]) -> std::result::Result<(), SqlError> {
    let refuse = |what: &str| {
        Err(SqlError::new(format!("a streaming table only appends, so it cannot hold {what}"))
            .with_help(
                "stream the rows into one table, and put this in a materialized view over it",
            ))
    };
    if streams.is_empty() {
        return Err(SqlError::new("this flow reads no stream").with_help(
            "read STREAM(table), STREAM read_files(…) or STREAM read_kafka(…); or make it a materialized view, or a flow with ONCE",
        ));
    }
    let names: HashSet<_> = streams.iter().map(|feed| Source::Table(feed.name.clone())).collect();
    let mut is_stream = HashMap::new();
    for rel in plan.nodes() {
        let inputs: Vec<bool> = rel.inputs().into_iter().map(|input| is_stream[input]).collect();
        match (rel.node(), &inputs[..]) {
            _ if !inputs.contains(&true) => {}
            (Node::Filter { .. } | Node::Project { .. } | Node::Unnest(_), _) => {}
            (Node::Union { .. }, _) if !inputs.contains(&false) => {}
            (Node::Union { .. }, _) => return refuse("the union of a stream with a table"),
            (Node::Join(_), [true, true]) => return refuse("a join of two streams"),
            (Node::Join(join), [on_left, _])
                if join.kind == JoinKind::Inner || (*on_left && join.kind != JoinKind::Full) => {}
            (Node::Join(_), _) => {
                return refuse("a join that keeps or drops a table's rows by what a stream holds");
            }
            _ => return refuse("an aggregate, DISTINCT, window or LIMIT over a stream"),
        }
        let reads_stream = matches!(rel.node(), Node::Scan(scan) if names.contains(&scan.source));
        is_stream.insert(rel, reads_stream || inputs.contains(&true));
    }
    // A plan that is known to be empty reads nothing at all.
    if is_stream[plan] || plan.is_empty() {
        Ok(())
    } else {
        refuse("rows that do not come from its stream")
    }
}
