//! Puts each input where a user's or a stored file would be, and calls what reads it. `fuzz/run`
//! drives it.

#![no_main]

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use atoll_pipeline::{Options, Orders, Project};
use libfuzzer_sys::{Corpus, fuzz_target};
use tokio::runtime::Runtime;
use walkdir::WalkDir;

const JOBS: &str = "event_log = false\n[jobs.a]\nsql = 'job.sql'\n[jobs.b]\nsql = 'job.sql'\n[jobs.c-1]\nsql = 'job.sql'";
const MODELS: &str = "CREATE MATERIALIZED VIEW means AS SELECT k, avg(v) AS v FROM t GROUP BY k;
    CREATE STREAMING TABLE copied AS SELECT * FROM STREAM(t);
    CREATE STREAMING TABLE landed AS SELECT * FROM STREAM read_files('landing', format => 'csv')";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| atoll_engine::runtime(1).unwrap());
static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").unwrap());
/// It holds `corpus`, and the projects.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::var("FUZZ_FOLDER").unwrap().into());

fuzz_target!(init: on_runtime(prepare()), |input: &[u8]| -> Corpus {
    match TARGET.as_str() {
        "dag" => on_runtime(dag(input.into())),
        "statements" => on_runtime(statements(input.into())),
        "records" => on_runtime(records(input.into())),
        other => panic!("there is no target `{other}`"),
    }
});

fn on_runtime<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    RUNTIME.block_on(RUNTIME.spawn(work)).unwrap()
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

fn stored_records(root: &Path) -> Vec<PathBuf> {
    let is_record = |file: &PathBuf| {
        ["progress", "runs"].iter().any(|name| file.parent().unwrap().ends_with(name))
    };
    files(root).filter(is_record).collect()
}

/// A project with a record of each kind, and with a change waiting.
async fn prepare() {
    let root = FOLDER.join("project");
    write(&root.join("atoll.toml"), JOBS);
    write(&root.join("job.sql"), "SELECT 1");
    if *TARGET == "records" {
        write(&root.join("models/all.sql"), MODELS);
        write(&root.join("landing/1.csv"), "k,v\n1,2\n");
        let (project, options) = (Project::open(&root, &[]).unwrap(), Options::default());
        project.sql("CREATE TABLE t AS SELECT 1 AS k, 2 AS v", &options).await.unwrap();
        project.workflow(&[]).unwrap().run(&options, Orders::default()).await.unwrap();
        project.sql("INSERT INTO t VALUES (1, 4)", &options).await.unwrap();
        write(&root.join("landing/2.csv"), "k,v\n3,4\n");
        for (number, record) in stored_records(&root).iter().enumerate() {
            write(
                &FOLDER.join(format!("corpus/{number}")),
                [vec![number as u8], fs::read(record).unwrap()].concat(),
            );
        }
    }
}

async fn dag(input: Vec<u8>) -> Corpus {
    static PROJECT: LazyLock<Project> =
        LazyLock::new(|| Project::open(&FOLDER.join("project"), &[]).unwrap());
    write(&FOLDER.join("project/workflow.dag"), input);
    let _ = PROJECT
        .workflow(&[])
        .map(|workflow| workflow.mermaid())
        .map_err(|problem| problem.to_string());
    Corpus::Keep
}

/// As a model file, and as a script for `atoll sql`.
async fn statements(input: Vec<u8>) -> Corpus {
    // A template may loop for as long as its author likes.
    if input.windows(2).any(|pair| pair == b"{%" || pair == b"{{") {
        return Corpus::Reject;
    }
    let root = FOLDER.join("project");
    write(&root.join("models/m.sql"), &input);
    write(&root.join("job.sql"), &input);
    if let Ok(workflow) = Project::open(&root, &[]).unwrap().workflow(&["a".into()]) {
        workflow.job_problems().iter().for_each(|problem| drop(problem.to_string()));
    }
    Corpus::Keep
}

/// The first byte picks the record that the rest replaces.
async fn records(input: Vec<u8>) -> Corpus {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| FOLDER.join("project"));
    static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::open(&ROOT, &[]).unwrap());
    static RECORDS: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
        stored_records(&ROOT)
            .into_iter()
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect()
    });

    let Some((which, content)) = input.split_first() else { return Corpus::Reject };
    let lot = BuildHasherDefault::<DefaultHasher>::default().hash_one(&input);
    // All that is not JSON goes one way.
    if serde_json::from_slice::<serde_json::Value>(content).is_err() && !lot.is_multiple_of(64) {
        return Corpus::Reject;
    }
    let (record, options) = (&RECORDS[usize::from(*which) % RECORDS.len()].0, Options::default());
    write(record, content);
    if record.parent().unwrap().ends_with("runs") {
        let mut orders = Orders::default();
        orders.resume = true;
        let _ = PROJECT.workflow(&["a".into()]).unwrap().run(&options, orders).await;
    } else {
        let _ = PROJECT.select(&[]).unwrap().status(&options).await;
    }
    // Going on from a record takes far longer than reading it.
    if (lot / 64).is_multiple_of(32) {
        go_on_from(&ROOT, &options).await;
    }
    stored_records(&ROOT).iter().for_each(|path| fs::remove_file(path).unwrap());
    RECORDS.iter().for_each(|(path, content)| write(path, content));
    Corpus::Keep
}

/// Verifies and refreshes a copy of the project.
async fn go_on_from(root: &Path, options: &Options) {
    let copy = tempfile::tempdir_in(&*FOLDER).unwrap();
    for file in files(root) {
        write(&copy.path().join(file.strip_prefix(root).unwrap()), fs::read(&file).unwrap());
    }
    let project = Project::open(copy.path(), &[]).unwrap();
    let _ = project.select(&[]).unwrap().verify(options).await;
    let _ = project.workflow(&[]).unwrap().run(options, Orders::default()).await;
}
