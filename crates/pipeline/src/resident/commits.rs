//! Hears of commits to sources on a local disk. That is only a short cut: whatever it misses, the
//! next look finds.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use atoll_ir::TableName;
use atoll_lake::LOG_FOLDER;
use atoll_statements::Timing;
use indexmap::IndexMap;
use itertools::Itertools;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::UnboundedSender;

use super::Event;
use super::agenda::Plan;
use crate::Selection;
use crate::tables::{Table, Tables};

/// Where a commit to a Delta or an Iceberg table shows, as a new JSON file.
const FOLDERS: [&str; 2] = [LOG_FOLDER, "metadata"];

/// For each such folder, the models that are refreshed on its update.
type Readers = HashMap<PathBuf, Vec<TableName>>;

pub(super) struct Listener {
    /// Made when there is first something to watch, since a system allows only so many.
    watcher: Option<RecommendedWatcher>,
    readers: Arc<Mutex<Readers>>,
    events: UnboundedSender<Event>,
}

impl Listener {
    pub(super) fn new(events: UnboundedSender<Event>) -> Self {
        Self { watcher: None, readers: Arc::default(), events }
    }

    pub(super) async fn follow(&mut self, all: &Selection, plans: &IndexMap<TableName, Plan>) {
        let readers = readers_of(all, plans).await;
        let folders = readers.keys().cloned().collect_vec();
        let mut shared = self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = std::mem::replace(&mut *shared, readers);
        drop(shared);
        if self.watcher.is_none() && !folders.is_empty() {
            self.watcher = self.start().inspect_err(|error| tracing::debug!(%error)).ok();
        }
        let Some(watcher) = &mut self.watcher else { return };
        for folder in earlier.keys().filter(|folder| !folders.contains(folder)) {
            let _ = watcher.unwatch(folder);
        }
        // Each time, since a table may have been made again in its place.
        for folder in &folders {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let (readers, events) = (self.readers.clone(), self.events.clone());
        let heard = move |event: notify::Result<notify::Event>| {
            let files = event.iter().flat_map(|event| &event.paths);
            for file in files.filter(|file| file.extension().is_some_and(|kind| kind == "json")) {
                let readers = readers.lock().unwrap_or_else(PoisonError::into_inner);
                if let Some(models) = file.parent().and_then(|folder| readers.get(folder)) {
                    let _ = events.send(Event::Committed(models.clone()));
                }
            }
        };
        let new_names = EventKindMask::CREATE | EventKindMask::MODIFY_NAME;
        RecommendedWatcher::new(heard, Config::default().with_event_kinds(new_names))
    }
}

async fn readers_of(all: &Selection, plans: &IndexMap<TableName, Plan>) -> Readers {
    let project = &all.project;
    let on_update =
        plans.iter().filter(|(_, plan)| matches!(plan.timing, Some(Timing::OnUpdate(_))));
    let pairs = on_update.flat_map(|(name, plan)| {
        let read =
            plan.needs.iter().flat_map(|own| project.inputs(&project.definitions()[own]).tables);
        read.filter(|read| !plan.needs.contains(read)).unique().map(|read| (read, name.clone()))
    });
    let mut by_source = pairs.into_group_map();
    // Beside the requests to a store, the wait for a look hardly counts.
    by_source.retain(|_, _| project.warehouse().local_path().is_some());
    let (tables, mut readers) =
        (Tables::open_now(project, by_source.keys().cloned().collect()).await, Readers::new());
    for (source, models) in by_source {
        let Some(Ok(Table { snapshot: Some(table), .. })) = tables.get(&source) else { continue };
        let Some(home) = table.location().local_path() else { continue };
        if let Some(folder) = FOLDERS.map(|name| home.join(name)).into_iter().find(|it| it.is_dir())
        {
            readers.entry(folder).or_default().extend(models);
        }
    }
    readers
}
