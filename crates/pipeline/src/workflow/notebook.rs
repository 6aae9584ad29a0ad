//! A job that is a Databricks notebook: a one-time run of the Jobs API 2.2, awaited.

use std::error::Error;
use std::time::Duration;

use itertools::Itertools;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Problem;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

struct Workspace {
    client: Client,
    host: String,
    token: String,
}

/// `task` is one of the Jobs API.
pub(super) async fn run(
    name: &str,
    task: Value,
    print: &(dyn Fn(&str) + Sync),
    stop: &CancellationToken,
) -> Result<(), Problem> {
    let workspace = Workspace::from_environment()?;
    // With the token, a request that is sent again starts no second run.
    let submission =
        json!({ "run_name": name, "idempotency_token": Uuid::new_v4(), "tasks": [task] });
    let submitted = workspace.post("submit", &submission).await?;
    let id =
        submitted["run_id"].as_i64().ok_or_else(|| Problem::new("Databricks gave no run id"))?;
    print(&format!("Databricks run {id}"));
    match stop.run_until_cancelled(workspace.outcome(id)).await {
        Some(Ok(outcome)) => outcome,
        // A run that can no longer be followed must not go on beside its retry.
        lost => {
            if let Err(problem) = workspace.post("cancel", &json!({ "run_id": id })).await {
                print(&format!("run {id} may still be going: {}", problem.message));
            }
            lost.unwrap_or_else(|| Err(Problem::new("the run was cancelled")))?
        }
    }
}

impl Workspace {
    fn from_environment() -> Result<Self, Problem> {
        let variable = |name| {
            let unset =
                || Problem::new(format!("a notebook job needs the environment variable {name}"));
            std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(unset)
        };
        let host = variable("DATABRICKS_HOST")?;
        let scheme = if host.contains("://") { "" } else { "https://" };
        Ok(Self {
            client: Client::builder()
                .timeout(Duration::from_secs(30))
                .build()
                .map_err(Problem::new)?,
            host: format!("{scheme}{}", host.trim_end_matches('/')),
            token: variable("DATABRICKS_TOKEN")?,
        })
    }

    /// How the run ended, unless that cannot be found out.
    async fn outcome(&self, id: i64) -> Result<Result<(), Problem>, Problem> {
        let mut pause = FIRST_PAUSE;
        loop {
            let run = self.send(|| self.client.get(self.url(&format!("get?run_id={id}")))).await?;
            let field = |name: &str| run["state"][name].as_str().filter(|text| !text.is_empty());
            match (field("life_cycle_state"), field("result_state")) {
                (Some("TERMINATED"), Some("SUCCESS")) => return Ok(Ok(())),
                (Some(state @ ("TERMINATED" | "SKIPPED" | "INTERNAL_ERROR")), result) => {
                    let why = [result.or(Some(state)), field("state_message")]
                        .into_iter()
                        .flatten()
                        .join(": ");
                    let mut problem = Problem::new(format!("the notebook ended as {why}"));
                    problem.help = run["run_page_url"].as_str().map(str::to_owned);
                    return Ok(Err(problem));
                }
                (None, _) => {
                    return Err(Problem::new(format!("Databricks gave no state for run {id}")));
                }
                _ => tokio::time::sleep(pause).await,
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn url(&self, action: &str) -> String {
        format!("{}/api/2.2/jobs/runs/{action}", self.host)
    }

    async fn post(&self, action: &str, body: &Value) -> Result<Value, Problem> {
        self.send(|| self.client.post(self.url(action)).json(body)).await
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Value, Problem> {
        let mut reason = String::new();
        for attempt in 0..ATTEMPTS {
            tokio::time::sleep(FIRST_PAUSE * ((1 << attempt) - 1)).await;
            match request().bearer_auth(&self.token).send().await {
                Ok(answer) => {
                    let (status, body) =
                        (answer.status(), answer.json::<Value>().await.unwrap_or_default());
                    if status.is_success() {
                        return Ok(body);
                    }
                    reason = format!(
                        "answered {status} {}",
                        body["message"].as_str().unwrap_or_default()
                    );
                    if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        break;
                    }
                }
                Err(error) => {
                    let causes =
                        std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
                    reason = format!("cannot be reached: {}", causes.format(": "));
                }
            }
        }
        Err(Problem::new(format!("Databricks {}", reason.trim_end())))
    }
}
