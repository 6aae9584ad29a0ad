//! Times the opening of Delta tables, up to the list of their files: by Atoll's own replay, by the
//! Delta kernel, and by `deltalake`.
//!
//!     cargo run --release -p atoll-lake --example open -- FOLDER...

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use atoll_lake::{Location, TableHandle};
use delta_kernel_engine::DefaultEngineBuilder;
use delta_kernel_engine::executor::tokio::TokioMultiThreadExecutor;
use object_store::local::LocalFileSystem;
use url::Url;

type Files = Result<usize, Box<dyn Error + Send + Sync>>;

const REPEATS: usize = 21;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    for folder in std::env::args().skip(1) {
        let folder = std::path::absolute(folder)?;
        let url = Url::from_directory_path(&folder).map_err(|()| "not a folder")?;
        println!("{}", folder.display());
        time("atoll", async || own(&folder).await).await?;
        time("kernel", async || tokio::task::block_in_place(|| kernel(&url))).await?;
        time("deltalake", async || {
            Ok(deltalake::open_table(url.clone()).await?.get_file_uris()?.count())
        })
        .await?;
    }
    Ok(())
}

async fn own(folder: &Path) -> Files {
    let table = TableHandle::at(&Location::parse(".", folder)?).open().await?;
    Ok(table.ok_or("no table is there")?.files().len())
}

fn kernel(url: &Url) -> Files {
    let executor = TokioMultiThreadExecutor::new(tokio::runtime::Handle::current());
    let engine = DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new()))
        .with_task_executor(Arc::new(executor))
        .build();
    let scan = delta_kernel::Snapshot::builder_for(url).build(&engine)?.scan_builder().build()?;
    scan.scan_metadata(&engine)?
        .map(|part| Ok(part?.scan_files.apply_selection_vector()?.len()))
        .sum()
}

/// The first time is the one that a process which refreshes once has to pay.
async fn time(name: &str, open: impl AsyncFn() -> Files) -> Files {
    let (mut times, mut files) = (Vec::new(), 0);
    for _ in 0..REPEATS {
        let start = Instant::now();
        files = open().await?;
        times.push(start.elapsed());
    }
    let first = times[0];
    times.sort();
    println!("  {name:10} {files} files, first {first:.1?}, median {:.1?}", times[REPEATS / 2]);
    Ok(files)
}
