//! The rewrite, from text to text, and a refresh, from opening the project to the commit.

use std::path::{Path, PathBuf};

use atoll_engine::Strategy;
use atoll_incremental::{Mode, delta_query};
use atoll_ir::{Dialect, Session};
use atoll_pipeline::{Options, Project, Refreshed};
use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use tokio::runtime::Runtime;

const SCHEMA: &str = "CREATE TABLE orders (id BIGINT, customer BIGINT, amount BIGINT);
                      CREATE TABLE customers (id BIGINT, region BIGINT)";

const QUERIES: [(&str, &str); 3] = [
    ("join", "SELECT o.id, c.region, o.amount FROM orders o JOIN customers c ON o.customer = c.id"),
    (
        "aggregate",
        "SELECT c.region, count(*) AS n, avg(o.amount) AS mean
         FROM orders o JOIN customers c ON o.customer = c.id GROUP BY c.region",
    ),
    (
        "top_1",
        "SELECT * FROM orders QUALIFY row_number() OVER (PARTITION BY customer ORDER BY id DESC) = 1",
    ),
];

const ORDERS: u64 = 1_000_000;
const APPENDED: u64 = 100;

fn rewrite(criterion: &mut Criterion) {
    let schemas = atoll_ir::parse_schema(SCHEMA, Dialect::Spark).unwrap();
    for (name, sql) in QUERIES {
        criterion.bench_function(&format!("rewrite/{name}"), |bencher| {
            bencher.iter(|| {
                let parsed = atoll_ir::parse_query(sql, Dialect::Spark).unwrap();
                let query =
                    atoll_ir::bind_query(&parsed, &Session::new(Dialect::Spark), &schemas).unwrap();
                let delta = delta_query(&query, Mode::Weighted).unwrap();
                atoll_ir::emit(&delta, Dialect::Spark).unwrap()
            });
        });
    }
}

fn refresh(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("refresh");
    group.sample_size(20);
    for (name, sql) in QUERIES {
        let folder = tempfile::tempdir().unwrap();
        let shop = Shop::new(folder.path(), sql);
        group.bench_function(format!("{name}/unchanged"), |bencher| {
            bencher.iter(|| shop.refresh(Strategy::Auto))
        });
        group.bench_function(format!("{name}/full"), |bencher| {
            bencher.iter(|| shop.refresh(Strategy::Full))
        });
        let mut next = (ORDERS..).step_by(APPENDED as usize);
        group.bench_function(format!("{name}/incremental"), |bencher| {
            let append = || shop.append(next.next().unwrap(), APPENDED);
            bencher.iter_batched(
                append,
                |()| shop.refresh(Strategy::Incremental),
                BatchSize::PerIteration,
            );
        });
    }
}

/// A project of one model, built.
struct Shop {
    root: PathBuf,
    runtime: Runtime,
}

impl Shop {
    fn new(root: &Path, model: &str) -> Self {
        std::fs::create_dir(root.join("models")).unwrap();
        std::fs::write(root.join("models/m.sql"), model).unwrap();
        let shop = Self {
            root: root.into(),
            runtime: atoll_engine::runtime(Options::default().threads.get()).unwrap(),
        };
        shop.execute(format!(
            "{SCHEMA}; INSERT INTO customers SELECT id, id % 20 FROM range(10000)"
        ));
        shop.append(0, ORDERS);
        shop.refresh(Strategy::Auto);
        shop
    }

    fn append(&self, first: u64, count: u64) {
        self.execute(format!(
            "INSERT INTO orders SELECT id, id % 10000, id % 97 FROM range({first}, {first} + {count})"
        ));
    }

    fn execute(&self, sql: String) {
        self.with_project(|project| async move {
            drop(project.sql(&sql, &Options::default()).await.unwrap())
        });
    }

    fn refresh(&self, strategy: Strategy) {
        self.with_project(move |project| async move {
            let reports = project
                .select(&[])
                .unwrap()
                .refresh(&Options { strategy, ..Options::default() })
                .await;
            assert!(reports.unwrap().iter().all(Refreshed::succeeded));
        });
    }

    fn with_project<F: Future<Output = ()> + Send + 'static>(
        &self,
        work: impl FnOnce(Project) -> F,
    ) {
        self.runtime
            .block_on(self.runtime.spawn(work(Project::open(&self.root, &[]).unwrap())))
            .unwrap();
    }
}

criterion_group!(benches, rewrite, refresh);
criterion_main!(benches);
