//! Three warehouses over the same sources, one for each strategy, which are refreshed in turn and
//! checked.

use std::collections::HashMap;
use std::time::Instant;

use atoll_engine::Strategy;
use atoll_ir::TableName;
use atoll_lake::Location;
use atoll_pipeline::{Options, Project, Refreshed, Stopped};

use super::results::{Case, Change};
use crate::exit::{Failure, Result};
use crate::output;

pub(super) struct Trial {
    incremental: Project,
    full: Project,
    auto: Project,
    /// Each after those that it reads.
    models: Vec<String>,
    options: Options,
}

impl Trial {
    /// Builds the models of `project` in warehouses under `scratch`, from `sources` in place of its
    /// own.
    pub(super) async fn build(
        project: &Project,
        models: Vec<String>,
        sources: &HashMap<TableName, Location>,
        scratch: &Location,
        options: Options,
    ) -> Result<Self> {
        let copy = |name| project.relocated(scratch.join(name), sources.clone());
        let trial = Self {
            incremental: copy("incremental"),
            full: copy("full"),
            auto: copy("auto"),
            models,
            options,
        };
        for project in [&trial.incremental, &trial.full, &trial.auto] {
            for model in &trial.models {
                succeeded(trial.refresh(project, model, Strategy::Auto).await?)?;
            }
        }
        Ok(trial)
    }

    /// Times each model after a change. Models that it does not reach are left out.
    pub(super) async fn measure(&self, change: Change, percent: f64) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for model in &self.models {
            let full = succeeded(self.refresh(&self.full, model, Strategy::Full).await?)?;
            let incremental = self.refresh(&self.incremental, model, Strategy::Incremental).await?;
            if let Some(problem) = &incremental.error {
                output::note(format_args!("  {model}: {}", problem.message));
                succeeded(self.refresh(&self.incremental, model, Strategy::Full).await?)?;
            }
            let auto = succeeded(self.refresh(&self.auto, model, Strategy::Auto).await?)?;
            cases.extend(auto.strategy.map(|auto_chose| {
                Case {
                    change,
                    percent,
                    model: model.clone(),
                    incremental_seconds: (incremental.strategy == Some(Strategy::Incremental))
                        .then_some(incremental.seconds),
                    full_seconds: full.seconds,
                    auto_seconds: auto.seconds,
                    auto_chose,
                }
            }));
        }
        self.check(&self.incremental).await?;
        self.check(&self.auto).await?;
        Ok(cases)
    }

    /// A run of its own, timed from before its sources are opened.
    async fn refresh(
        &self,
        project: &Project,
        model: &str,
        strategy: Strategy,
    ) -> Result<Refreshed> {
        let start = Instant::now();
        let selection = project.select(&[model.into()])?;
        let report =
            selection.refresh(&Options { strategy, ..self.options.clone() }).await?.remove(0);
        Ok(Refreshed { seconds: start.elapsed().as_secs_f64(), ..report })
    }

    async fn check(&self, project: &Project) -> Result<()> {
        for finding in project.select(&self.models)?.verify(&self.options).await? {
            match finding.result {
                Ok(verdict) if verdict.missing_rows + verdict.unexpected_rows > 0 => {
                    return Err(Failure::of(format!(
                        "`{}` differs from its query after a refresh",
                        finding.name
                    )));
                }
                Err(Stopped::Failed(problem)) => return Err(problem.into()),
                Ok(_) | Err(Stopped::Skipped(_)) => {}
            }
        }
        Ok(())
    }
}

fn succeeded(report: Refreshed) -> Result<Refreshed> {
    match report.error {
        Some(problem) => Err(problem.into()),
        None => Ok(report),
    }
}
