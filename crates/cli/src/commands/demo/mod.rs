//! `atoll demo`: a small shop, built, changed, refreshed and checked by the same calls as any
//! project.

use std::path::{Path, PathBuf};
use std::time::Instant;

use atoll_engine::Strategy;
use atoll_pipeline::{Options, Project, Refreshed, RunLog, Selection};
use serde_json::json;

use super::{refresh, verify};
use crate::args::Shared;
use crate::exit::{Exit, Result};
use crate::output::{self, units};
use crate::progress::Progress;
use crate::scaffold;

const FOLDER: &str = "atoll-demo";
const MODELS: [(&str, &str); 3] = [
    ("models/daily_sales.sql", include_str!("models/daily_sales.sql")),
    ("models/best_days.sql", include_str!("models/best_days.sql")),
    ("models/top_products.sql", include_str!("models/top_products.sql")),
];
const SOURCES: &str = include_str!("sources.sql");
const CHANGES: &str = include_str!("changes.sql");

/// A few seconds of work for either kind of build.
const ORDERS: u64 = if cfg!(debug_assertions) { 500_000 } else { 10_000_000 };

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder for the project [default: atoll-demo]
    dir: Option<PathBuf>,
    /// How many orders the shop has
    #[arg(long, default_value_t = ORDERS, value_parser = clap::value_parser!(u64).range(100..=1_000_000_000))]
    orders: u64,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let say = |text: String| if shared.json { Ok(()) } else { output::line(text) };
    let folder = args.dir.or_else(|| shared.project.clone()).unwrap_or_else(free_folder);
    scaffold::write(&folder, &MODELS)?;
    let project = Project::open(&folder, &[])?;
    let models = project.select(&[])?;
    let execute = async |script: &str| {
        let mut options = shared.options();
        let _progress = Progress::follow(&mut options, 1);
        project
            .sql(&script.replace("${orders}", &args.orders.to_string()), &options)
            .await
            .map(drop)
    };

    let orders = units::count(args.orders);
    say(format!(
        "1. A shop in {}: {orders} orders in a Delta table, and three SELECTs over them.\n",
        folder.display()
    ))?;
    execute(SOURCES).await?;
    let (built, _) = timed(&models, shared.options()).await?;
    say(format!("{}\n", refresh::text(&built)))?;

    say(
        "2. 100 orders come in, one more arrives months late, 5 are corrected and 3 are deleted.\n"
            .into(),
    )?;
    execute(CHANGES).await?;
    let (refreshed, refresh_seconds) = timed(&models, shared.options()).await?;
    say(format!("{}\n", refresh::text(&refreshed)))?;

    say("3. Each table is compared with its query.\n".into())?;
    let findings = verify::verify(&models, shared.options()).await?;
    let verified =
        findings.iter().all(|finding| finding.result.as_ref().is_ok_and(verify::matches));
    say(format!("{}\n", verify::text(&findings)?))?;

    let (_, full_seconds) =
        timed(&models, Options { strategy: Strategy::Full, ..shared.options() }).await?;
    say(format!("{}\n\n{}", saving(refresh_seconds, full_seconds), next_steps(&folder)))?;
    if shared.json {
        output::json(&json!({
            "project": folder.display().to_string(),
            "models": refreshed,
            "verified": verified,
            "refresh_seconds": refresh_seconds,
            "full_seconds": full_seconds,
        }))?;
    }
    Ok(Exit::done_if(verified))
}

/// An earlier demo may have become someone's work, so each gets a folder of its own.
fn free_folder() -> PathBuf {
    let numbered = (2..).map(|number| format!("{FOLDER}-{number}"));
    [FOLDER.into()]
        .into_iter()
        .chain(numbered)
        .map(PathBuf::from)
        .find(|path| !path.exists())
        .unwrap_or_default()
}

async fn timed(models: &Selection, options: Options) -> Result<(Vec<Refreshed>, f64)> {
    let start = Instant::now();
    let reports = refresh::refresh(models, options).await?;
    let seconds = start.elapsed().as_secs_f64();
    refresh::finish(&RunLog::new(models.project()), &reports).await;
    match reports.iter().find_map(|report| report.error.clone()) {
        Some(problem) => Err(problem.into()),
        None => Ok((reports, seconds)),
    }
}

fn saving(refresh: f64, full: f64) -> String {
    let verdict = match full / refresh {
        ratio if ratio > 1.0 => {
            format!("{} faster. The gap grows with the data", units::times(ratio))
        }
        _ => "no saving, with so few orders".into(),
    };
    let build = if cfg!(debug_assertions) {
        " (This is a debug build; a release build is far quicker.)"
    } else {
        ""
    };
    format!(
        "The refresh took {} and a recompute {}: {verdict}.{build}",
        units::seconds(refresh),
        units::seconds(full)
    )
}

fn next_steps(folder: &Path) -> String {
    let folder = folder.display().to_string();
    let is_plain = folder.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    let folder = if is_plain { folder } else { format!("'{}'", folder.replace('\'', r"'\''")) };
    let commands = [
        "sql 'SELECT * FROM top_products ORDER BY revenue DESC'",
        "sql 'DELETE FROM orders WHERE order_id = 7'",
        "refresh",
        "explain daily_sales",
    ];
    commands
        .iter()
        .fold("Try next:".into(), |text, command| format!("{text}\n  atoll -p {folder} {command}"))
}
