//! An in-memory object store that fails one chosen call, before or after it takes effect.

use std::fmt;
use std::sync::{Arc, Mutex};

use atoll_lake::Location;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The call fails and does nothing.
    Before,
    /// The call does its work, and the answer is lost.
    After,
    /// The call does its work, and neither it nor any later call is answered: the process is as
    /// good as dead.
    Fatal,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FaultyStore {
    inner: Arc<InMemory>,
    plan: Arc<Mutex<Plan>>,
}

/// The number of calls so far, and which call to fail.
type Plan = (usize, Option<(usize, Fault)>);

impl FaultyStore {
    pub(crate) const FAULTS: [Fault; 3] = [Fault::Before, Fault::After, Fault::Fatal];

    /// A store of its own with the same files.
    pub(crate) fn fork(&self) -> Self {
        Self { inner: Arc::new(self.inner.fork()), plan: Arc::default() }
    }

    pub(crate) fn location(&self) -> Location {
        Location::with_store(Arc::new(self.clone()), "memory://store/t".parse().unwrap())
    }

    /// Fails call number `call`, counting from 0 and from now.
    pub(crate) fn arm(&self, call: usize, fault: Fault) {
        *self.plan.lock().unwrap() = (0, Some((call, fault)));
    }

    /// Stops failing. Returns whether the chosen call was reached.
    pub(crate) fn disarm(&self) -> bool {
        let (calls, fault) = std::mem::take(&mut *self.plan.lock().unwrap());
        fault.is_some_and(|(call, _)| calls > call)
    }

    async fn call<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (number, fault) = {
            let mut plan = self.plan.lock().unwrap();
            plan.0 += 1;
            (plan.0 - 1, plan.1)
        };
        match fault {
            Some((call, Fault::After | Fault::Fatal)) if call == number => drop(work.await),
            Some((call, fault)) if call == number || (call < number && fault == Fault::Fatal) => {}
            _ => return work.await,
        }
        Err(Error::Generic { store: "faulty", source: "injected fault".into() })
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait::async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.call(self.inner.put_opts(path, payload, options)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.call(self.inner.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.call(self.inner.get_opts(path, options)).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { store.call(store.inner.delete(&path)).await.map(|()| path) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, listing) = (self.clone(), self.inner.list(prefix));
        stream::once(async move { store.call(async { Ok(listing) }).await }).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(self.inner.copy_opts(from, to, options)).await
    }
}
