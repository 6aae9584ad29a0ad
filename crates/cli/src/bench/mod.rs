//! `atoll bench`: sweeps the size of a change, and times each strategy on it.
//!
//! The sources are copied (`source`) or generated (`tpch`) into a scratch folder, and changed
//! there. `trial` times the refreshes, `results` sums them up, and `plot` draws them.

mod plot;
mod results;
mod source;
mod tpch;
mod trial;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use atoll_ir::{SqlError, TableName};
use atoll_lake::Location;
use atoll_pipeline::{Problem, Project};
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;

use self::results::{Case, Change, Results};
use self::source::Source;
use self::trial::Trial;
use crate::args::{Select, Shared};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, units};
use crate::scaffold;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The TPC-H scale factor; 1 is six million line items
    #[arg(long, default_value_t = 0.1, value_parser = within(0.001, 10_000.0), conflicts_with = "project")]
    scale: f64,
    /// The sizes of the change, in percent of each table that changes
    #[arg(long, value_delimiter = ',', default_value = "0.001,0.01,0.1,1,5,10,25,50", value_parser = within(1e-6, 90.0))]
    sizes: Vec<f64>,
    /// The kinds of change
    #[arg(
        long = "change",
        value_name = "KINDS",
        value_delimiter = ',',
        default_value = "append,scattered"
    )]
    changes: Vec<Change>,
    /// The sources that change [default: orders and lineitem; in a project, all]
    #[arg(long, value_delimiter = ',')]
    tables: Vec<String>,
    #[command(flatten)]
    select: Select,
    /// Draw the sweep in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Where to put the copies, which are removed at the end [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Measure nothing: write the TPC-H project to this new folder, to run by hand
    #[arg(long, value_name = "DIR", conflicts_with_all = ["project", "svg", "scratch"])]
    generate: Option<PathBuf>,
}

fn within(least: f64, most: f64) -> impl Fn(&str) -> std::result::Result<f64, String> + Clone {
    move |text| {
        let number = text
            .trim_end_matches('%')
            .parse()
            .ok()
            .filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("it must be a number from {least} to {most}"))
    }
}

struct Workload {
    title: String,
    project: Project,
    models: Vec<String>,
    sources: Vec<Source>,
}

pub(crate) async fn run(args: Args, shared: &Shared) -> Result {
    if let Some(folder) = &args.generate {
        return generate(folder, args.scale).await;
    }
    let parent = args.scratch.clone().unwrap_or_else(std::env::temp_dir);
    let scratch =
        tempfile::Builder::new().prefix("atoll-bench-").tempdir_in(parent).map_err(Failure::of)?;
    if cfg!(debug_assertions) {
        output::note(
            "This is a debug build, whose times say little. Build with --release to measure.",
        );
    }
    let workload = workload(&args, shared, scratch.path()).await?;
    let title =
        format!("{}, {}", workload.title, units::counted(shared.threads().get() as u64, "thread"));
    // Ctrl-C is caught so that the scratch folder, which may be large, is removed.
    let cases = tokio::select! {
        cases = sweep(workload, &args, shared, scratch.path()) => cases?,
        _ = tokio::signal::ctrl_c() => return Ok(Exit::Interrupted),
    };
    if cases.is_empty() {
        return Err(Failure::of(
            "no change reached a model; ask for larger --sizes, or other --tables",
        ));
    }
    let results = Results { title, cases };
    if shared.json { output::json(&results.json()) } else { output::line(results.text()) }?;
    if let Some(path) = &args.svg {
        scaffold::write_file(path, &plot::svg(&results))?;
    }
    Ok(Exit::Done)
}

async fn generate(folder: &Path, scale: f64) -> Result {
    scaffold::write(folder, &tpch::MODELS)?;
    let warehouse = Location::parse("lake", folder).map_err(Failure::of)?;
    for mut source in tpch::sources(scale) {
        source.grow(&warehouse.join(&source.name.key()), 1.0).await.map_err(Failure::of)?;
    }
    Ok(Exit::Done)
}

async fn workload(args: &Args, shared: &Shared, scratch: &Path) -> Result<Workload> {
    let mut changing = args.tables.clone();
    let mut workload = if let Some(root) = &shared.project {
        let project = shared.open()?;
        let selection =
            project.select(&args.select.terms).map_err(Failure::usage)?.without_streaming_tables();
        let mut sources = Vec::new();
        for (name, table) in selection.sources().await? {
            sources.push(Source::copy_of(name, &table).await.map_err(Failure::of)?);
        }
        Workload {
            title: format!("A copy of {}", root.display()),
            models: selection.names(),
            project,
            sources,
        }
    } else {
        scaffold::write(scratch, &tpch::MODELS)?;
        let project = Project::open(scratch, &[])?;
        let models = project.select(&args.select.terms).map_err(Failure::usage)?.names();
        if changing.is_empty() {
            changing.extend(tpch::FACTS.map(String::from));
        }
        Workload {
            title: format!("TPC-H at scale {}", args.scale),
            project,
            models,
            sources: tpch::sources(args.scale),
        }
    };

    let known = workload.sources.iter().map(|source| source.name.key()).collect_vec();
    if let Some(unknown) = changing.iter().find(|name| !known.contains(&name.to_lowercase())) {
        let error = SqlError::new(format!("`{unknown}` is not a source of these models"))
            .suggesting(unknown, &known);
        return Err(Failure::usage(Problem::from(error)));
    }
    for source in &mut workload.sources {
        source.changes = changing.is_empty()
            || changing.iter().any(|name| TableName::dotted(name) == source.name);
    }
    Ok(workload)
}

/// Appends come largest first and deletes smallest first, so that the small changes all meet tables
/// of full size.
async fn sweep(
    workload: Workload,
    args: &Args,
    shared: &Shared,
    scratch: &Path,
) -> Result<Vec<Case>> {
    let Workload { project, models, mut sources, .. } = workload;
    let scratch = Location::parse(".", scratch).map_err(Failure::of)?;
    let place =
        |source: &Source| (source.name.clone(), scratch.join("sources").join(&source.name.key()));
    let places: HashMap<_, _> = sources.iter().map(place).collect();
    let sizes = args.sizes.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
    let sizes_of = |change| if args.changes.contains(&change) { &sizes[..] } else { &[] };
    let share_before = |sizes: &[f64]| sizes.iter().map(|percent| 1.0 - percent / 100.0).product();
    let (appends, deletes) = (sizes_of(Change::Append), sizes_of(Change::Scattered));

    output::note("Writing the sources and building the models");
    for source in &mut sources {
        source.grow(&places[&source.name], share_before(appends)).await.map_err(Failure::of)?;
    }
    let trial = Trial::build(&project, models, &places, &scratch, shared.options()).await?;
    sources.retain(|source| source.changes);

    let (mut cases, mut random) = (Vec::new(), StdRng::seed_from_u64(0));
    let steps = (0..appends.len()).rev().map(|index| (Change::Append, index));
    for (change, index) in steps.chain((0..deletes.len()).map(|index| (Change::Scattered, index))) {
        let mut rows = 0;
        for source in &mut sources {
            let place = &places[&source.name];
            let changed = match change {
                Change::Append => source.grow(place, share_before(&sizes[..index])).await,
                Change::Scattered => source::thin(place, sizes[index] / 100.0, &mut random).await,
            };
            rows += changed.map_err(Failure::of)?;
        }
        output::note(format_args!(
            "{}: {}%, {}",
            change.title(),
            sizes[index],
            units::counted(rows, "row")
        ));
        if rows > 0 {
            cases.extend(trial.measure(change, sizes[index]).await?);
        }
    }
    Ok(cases)
}
