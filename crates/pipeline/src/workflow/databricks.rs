//! The workflow as a job of Databricks' Jobs API 2.2.
//!
//! A notebook is a notebook task. Any other node is a task that calls `atoll run` for that node,
//! from Atoll's wheel.

use std::collections::HashSet;

use atoll_project::JobKind;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Node, Workflow};

const LONGEST_KEY: usize = 100;

impl Workflow {
    /// The body of a request to `jobs/create`.
    pub fn databricks_job(&self) -> Value {
        let settings = &self.project.jobs().databricks;
        let (keys, mut clusters) = (self.task_keys(), IndexMap::new());
        let tasks = self.nodes.iter().zip(&keys).map(|(node, key)| {
            let mut task = self.task(node, key);
            if !node.parents.is_empty() {
                task["depends_on"] = node
                    .parents
                    .iter()
                    .map(|&parent| json!({ "task_key": keys[parent] }))
                    .collect();
            }
            let (key, cluster) =
                self.cluster(node).unwrap_or_else(|| ("default".into(), small_cluster()));
            task["job_cluster_key"] = json!(key);
            clusters
                .entry(key.clone())
                .or_insert_with(|| json!({ "job_cluster_key": key, "new_cluster": cluster }));
            let patience = self.job(node).map(|job| job.patience).unwrap_or_default();
            let limits = [
                ("max_retries", patience.retries.map(u64::from)),
                (
                    "min_retry_interval_millis",
                    patience.retry_delay.map(|delay| delay.as_millis() as u64),
                ),
                (
                    "timeout_seconds",
                    patience.timeout.map(|timeout| timeout.as_secs_f64().ceil() as u64),
                ),
            ];
            for (field, limit) in limits.into_iter().filter(|(_, limit)| limit.is_some()) {
                task[field] = json!(limit);
            }
            if patience.retries.is_some() && patience.timeout.is_some() {
                task["retry_on_timeout"] = json!(true);
            }
            task
        });
        let tasks: Vec<_> = tasks.collect();
        let folder_name = self.project.root().file_name().unwrap_or_default().to_string_lossy();
        json!({
            "name": settings.name.as_deref().unwrap_or(&folder_name),
            "max_concurrent_runs": 1,
            "job_clusters": clusters.into_values().collect::<Vec<_>>(),
            "tasks": tasks,
        })
    }

    /// A node as the only task of a one-time run. With no cluster described, it runs on serverless
    /// compute.
    pub(super) fn submission(&self, node: &Node) -> Value {
        let mut task = self.task(node, &task_key(&node.name, ""));
        if let Some((_, cluster)) = self.cluster(node) {
            task["new_cluster"] = cluster;
        }
        task
    }

    fn task(&self, node: &Node, key: &str) -> Value {
        if let Some(JobKind::Notebook { path, parameters }) = self.job(node).map(|job| &job.kind) {
            return json!({ "task_key": key, "notebook_task": { "notebook_path": path, "base_parameters": parameters } });
        }
        let settings = &self.project.jobs().databricks;
        let project =
            settings.project.clone().unwrap_or_else(|| self.project.root().display().to_string());
        let parameters =
            ["run", "--once", &format!("--project={project}"), &format!("--select={}", node.name)];
        let call =
            json!({ "package_name": "atoll", "entry_point": "main", "parameters": parameters });
        let mut task = json!({ "task_key": key, "python_wheel_task": call });
        if let Some(wheel) = &settings.wheel {
            task["libraries"] = json!([{ "whl": wheel }]);
        }
        task
    }

    fn cluster(&self, node: &Node) -> Option<(String, Value)> {
        let named = self.job(node).and_then(|job| job.cluster.as_deref());
        self.project
            .jobs()
            .databricks
            .cluster(named)
            .map(|(key, cluster)| (key.clone(), json!(cluster)))
    }

    fn task_keys(&self) -> Vec<String> {
        let mut taken = HashSet::new();
        let free_key = |(place, node): (usize, &Node)| {
            let suffixes =
                std::iter::once(String::new()).chain((place..).map(|number| format!("_{number}")));
            suffixes
                .map(|suffix| task_key(&node.name, &suffix))
                .find(|key| taken.insert(key.to_lowercase()))
        };
        self.nodes.iter().enumerate().filter_map(free_key).collect()
    }
}

/// A key has only ASCII letters, digits, `-` and `_`.
fn task_key(name: &str, suffix: &str) -> String {
    let letters = name
        .chars()
        .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' });
    letters.take(LONGEST_KEY - suffix.len()).chain(suffix.chars()).collect()
}

/// One machine on AWS, for a project that describes no cluster.
fn small_cluster() -> Value {
    json!({
        "spark_version": "16.4.x-scala2.12",
        "node_type_id": "i3.xlarge",
        "num_workers": 0,
        "spark_conf": { "spark.master": "local[*]", "spark.databricks.cluster.profile": "singleNode" },
        "custom_tags": { "ResourceClass": "SingleNode" },
    })
}
