//! Reading ahead. On an object store a refresh waits mostly for the chain of its requests, so a run
//! starts at once on those that it can foresee, and each answer waits here for its reader.
//!
//! An answer serves one reader: the first to ask for that place. So it is no older than the run, and
//! whoever looks again asks the store.

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::{Location, Place};
use crate::Result;

/// Dropping it stops what is still under way.
#[derive(Default)]
pub struct ReadAhead(Arc<Shelf>);

#[derive(Default)]
pub(super) struct Shelf(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    /// By place. None once that has been asked for.
    waiting: HashMap<String, Option<Box<dyn Any + Send>>>,
    tasks: JoinSet<()>,
}

impl Shelf {
    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ReadAhead {
    /// The same folder, for whose tables and files this keeps the answers.
    pub fn within(&self, folder: &Location) -> Location {
        let mut folder = folder.clone();
        if let Place::Remote(remote) = &mut folder.place {
            remote.shelf = Arc::downgrade(&self.0);
        }
        folder
    }
}

impl Location {
    fn shelf(&self) -> Option<Arc<Shelf>> {
        match &self.place {
            Place::Local(_) => None,
            Place::Remote(remote) => remote.shelf.upgrade(),
        }
    }

    /// Runs `work` for as long as the [`ReadAhead`] that this is within lasts. Without one, never.
    pub(crate) fn meanwhile(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Some(shelf) = self.shelf() {
            shelf.answers().tasks.spawn(work);
        }
    }

    /// Starts on an answer for this place, unless it has been asked for already.
    pub(crate) fn start_ahead<T: Send + 'static>(
        &self,
        reading: impl Future<Output = Result<T>> + Send + 'static,
    ) {
        let Some(shelf) = self.shelf() else { return };
        let (mut answers, (sender, answer)) = (shelf.answers(), oneshot::channel());
        if let Entry::Vacant(place) = answers.waiting.entry(self.to_string()) {
            place.insert(Some(Box::new(answer)));
            answers.tasks.spawn(async move { drop(sender.send(reading.await)) });
        }
    }

    /// None if there is no answer, or it is an error, which the caller's own try will meet again.
    pub(crate) async fn take_ahead<T: Send + 'static>(&self) -> Option<T> {
        let answer = self.shelf()?.answers().waiting.insert(self.to_string(), None)??;
        answer.downcast::<oneshot::Receiver<Result<T>>>().ok()?.await.ok()?.ok()
    }

    /// Starts to read this file, which must be one that is never written twice.
    pub(crate) fn get_ahead(&self) {
        if let Place::Remote(remote) = self.place.clone() {
            self.start_ahead(async move { remote.get().await });
        }
    }
}
