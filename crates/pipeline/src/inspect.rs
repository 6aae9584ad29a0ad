//! `explain`, `verify` and `validate`: walks that write nothing.

use std::collections::HashSet;

use atoll_engine::{Explanation, Strategy, Verdict};

use crate::failure::Result;
use crate::lineage::{self, Lineage};
use crate::model::{Maintained, Planned, PlannedFlow};
use crate::tables::Table;
use crate::walk::{Ending, Start, Task, walk};
use crate::{Options, Problem, Selection};

/// What was learnt of one model.
pub struct Finding<T> {
    pub name: String,
    pub result: Result<T, Stopped>,
}

pub enum Stopped {
    Failed(Problem),
    /// Not looked at, for this reason.
    Skipped(String),
}

pub struct Explained {
    /// What a refresh of this model alone would do now; nothing, if no source has moved.
    pub strategy: Option<Strategy>,
    pub reason: Option<String>,
    /// The models that it reads and that a refresh would change first.
    pub after: Vec<String>,
    pub flows: Vec<PlannedFlow>,
    /// Absent for a table that is only appended to.
    pub maintenance: Option<Explanation>,
}

impl Selection {
    /// Says how each model would refresh. It works before any is built.
    pub async fn explain(&self, options: &Options) -> Result<Vec<Finding<Explained>>, Problem> {
        let step = |task: Task| async move {
            let (planned, table) = plan(&task).await?;
            let maintenance = match &planned.view {
                Some(Maintained { model, inputs, .. }) => Some(
                    task.runner.engine.explain(model, inputs, task.runner.options.strategy).await?,
                ),
                None => None,
            };
            let (strategy, reason) = match &maintenance {
                Some(view) if view.strategy.is_some() => (view.strategy, view.reason.clone()),
                _ if planned.starts_over => (Some(Strategy::Full), Some("first build".into())),
                _ => (planned.is_due.then_some(Strategy::Incremental), None),
            };
            Ok((
                Explained {
                    strategy,
                    reason,
                    after: Vec::new(),
                    flows: planned.flows,
                    maintenance,
                },
                table,
            ))
        };
        let mut findings =
            self.findings(walk(self, options, Start::new(&self.project, options)?, step).await?);
        for (index, model) in self.models().enumerate() {
            let parents = self.project.inputs(model).tables;
            let changing = parents
                .iter()
                .filter_map(|name| self.index_of(name))
                .map(|parent| &findings[parent]);
            let changing =
                changing.filter(|parent| parent.result.as_ref().is_ok_and(Explained::would_change));
            let after = changing.map(|parent| parent.name.clone()).collect();
            if let Ok(explained) = &mut findings[index].result {
                explained.after = after;
            }
        }
        Ok(findings)
    }

    /// Compares each model's table with its query, at the source versions that its last refresh
    /// recorded.
    pub async fn verify(&self, options: &Options) -> Result<Vec<Finding<Verdict>>, Problem> {
        let step = |task: Task| async move {
            let originals = task.originals().await?;
            let (planned, table) = plan(&task).await?;
            let verdict = match &planned.view {
                None => Err("a streaming table cannot be recomputed".into()),
                Some(Maintained { is_ready: false, .. }) => {
                    Err("what it reads is not built as it is now defined".into())
                }
                Some(Maintained { model, inputs, .. }) => {
                    let (engine, metrics) = (&task.runner.engine, task.runner.metrics.clone());
                    let mut verdict =
                        engine.verify_with_inputs(model, inputs, &originals, metrics).await?;
                    verdict.skipped.take().map_or(Ok(verdict), Err)
                }
            };
            Ok((verdict, table))
        };
        let findings = self
            .findings(walk(self, options, Start::new(&self.project, options)?, step).await?)
            .into_iter();
        let flatten = |Finding { name, result }: Finding<Result<Verdict, String>>| Finding {
            name,
            result: result.and_then(|verdict| verdict.map_err(Stopped::Skipped)),
        };
        Ok(findings.map(flatten).collect())
    }

    /// Binds each model, which finds every mistake that does not lie in the rows, and gives its
    /// columns and lineage.
    pub async fn validate(&self, options: &Options) -> Result<Vec<Finding<Lineage>>, Problem> {
        let step = |task: Task| async move {
            let (planned, table) = plan(&task).await?;
            atoll_engine::salvage_own(&planned.handle).await?;
            Ok((
                lineage::of(&planned, &task.tables.project().inputs(task.definition()).feeds),
                table,
            ))
        };
        Ok(self.findings(walk(self, options, Start::new(&self.project, options)?, step).await?))
    }

    /// Of the findings on these models and [all that they read](Self::with_ancestors), which are
    /// planned too since they may not be built, those on these models and the failures.
    pub fn narrow<T>(&self, mut findings: Vec<Finding<T>>) -> Vec<Finding<T>> {
        let names: HashSet<_> = self.names().into_iter().collect();
        findings.retain(|finding| {
            names.contains(&finding.name) || matches!(finding.result, Err(Stopped::Failed(_)))
        });
        findings
    }

    fn findings<T>(&self, endings: Vec<Ending<T>>) -> Vec<Finding<T>> {
        let results = endings.into_iter().map(|ending| match ending {
            Ending::Done(value) => Ok(value),
            Ending::Failed(failure) => Err(Stopped::Failed(failure.problem)),
            Ending::Skipped(input) => Err(Stopped::Skipped(format!("`{input}` failed"))),
        });
        self.names()
            .into_iter()
            .zip(results)
            .map(|(name, result)| Finding { name, result })
            .collect()
    }
}

impl Explained {
    fn would_change(&self) -> bool {
        self.strategy.is_some() || !self.after.is_empty()
    }
}

/// Also gives the table as dependants are to see it: with the columns that it will have, and its
/// rows if it has those already.
async fn plan(task: &Task) -> Result<(Planned, Table)> {
    let (planned, definition) = (task.plan().await?, task.definition());
    let is_read = task.tables.project().has_dependants(definition);
    let snapshot =
        if is_read { planned.handle.salvage().await?.undamaged().unwrap_or(None) } else { None };
    let snapshot =
        snapshot.filter(|snapshot| snapshot.schema().fields() == planned.schema.fields());
    let table = Table { name: definition.name.clone(), schema: planned.schema.clone(), snapshot };
    Ok((planned, table))
}
