//! `explain` and `verify`: walks that write nothing.

use atoll_engine::{Explanation, Model, Verdict, result_schema};
use atoll_lake::Snapshot;

use crate::tables::Table;
use crate::walk::{Ending, Task, walk};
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
    /// What a refresh of this model alone would do now.
    pub explanation: Explanation,
    /// The models that it reads and that a refresh would change first.
    pub after: Vec<String>,
}

impl Selection {
    /// Says how each model would refresh. It works before any is built.
    pub async fn explain(&self, options: &Options) -> Result<Vec<Finding<Explained>>, Problem> {
        let step = |task: Task| async move {
            let model = task.model().await?;
            let inputs = task.tables.inputs(task.options.now);
            let explained = task.engine.explain(&model, &inputs, task.options.strategy).await;
            let explanation = explained.map_err(|error| task.problem(error))?;
            Ok((Explained { explanation, after: Vec::new() }, as_planned(&task, &model).await?))
        };
        let mut findings = self.findings(walk(self, options, step).await?);
        for (index, model) in self.models().enumerate() {
            let parents = self.project.inputs(model).tables;
            let changing = parents.iter().filter_map(|name| self.index_of(name)).map(|parent| &findings[parent]);
            let changing = changing.filter(|parent| parent.result.as_ref().is_ok_and(Explained::would_change));
            let after = changing.map(|parent| parent.name.clone()).collect();
            if let Ok(explained) = &mut findings[index].result {
                explained.after = after;
            }
        }
        Ok(findings)
    }

    /// Compares each model's table with its query, at the source versions that its last refresh recorded.
    pub async fn verify(&self, options: &Options) -> Result<Vec<Finding<Verdict>>, Problem> {
        let step = |task: Task| async move {
            let model = task.model().await?;
            let verdict = match task.tables.unbuilt() {
                Some(input) => Err(format!("`{input}` is not built as it is now defined")),
                None => {
                    let verified = task.engine.verify(&model, &task.tables.inputs(task.options.now)).await;
                    let mut verdict = verified.map_err(|error| task.problem(error))?;
                    verdict.skipped.take().map_or(Ok(verdict), Err)
                }
            };
            Ok((verdict, as_planned(&task, &model).await?))
        };
        let findings = self.findings(walk(self, options, step).await?).into_iter();
        let flatten = |Finding { name, result }: Finding<Result<Verdict, String>>| Finding {
            name,
            result: result.and_then(|verdict| verdict.map_err(Stopped::Skipped)),
        };
        Ok(findings.map(flatten).collect())
    }

    fn findings<T>(&self, endings: Vec<Ending<T, Problem>>) -> Vec<Finding<T>> {
        let results = endings.into_iter().map(|ending| match ending {
            Ending::Done(value) => Ok(value),
            Ending::Failed(problem) => Err(Stopped::Failed(problem)),
            Ending::Skipped(input) => Err(Stopped::Skipped(format!("`{input}` failed"))),
        });
        self.names().into_iter().zip(results).map(|(name, result)| Finding { name, result }).collect()
    }
}

impl Explained {
    fn would_change(&self) -> bool {
        self.explanation.strategy.is_some() || !self.after.is_empty()
    }
}

/// The table as dependants are to see it: with the columns that it will have, and its rows if it has those already.
async fn as_planned(task: &Task, model: &Model) -> Result<Table, Problem> {
    let schema = result_schema(&model.query).map_err(|error| task.problem(error))?;
    let snapshot = match model.has_dependants {
        true => Snapshot::open(&model.location).await.map_err(|error| task.problem(error))?,
        false => None,
    };
    let snapshot = snapshot.filter(|snapshot| snapshot.schema().fields() == schema.fields());
    Ok(Table { name: model.name.clone(), schema, snapshot })
}
