//! Models and jobs as one graph. SQL gives the edges among models, and `workflow.dag` the rest.
//!
//! | Module | Job |
//! |---|---|
//! | `dag`, `jobs` | what users write |
//! | `schedule` | which node is next |
//! | `run`, `attempt` | a run, and one node of it |
//! | `command`, `notebook`, `pins` | what each kind of node needs |
//! | `journal` | what the last run got done, and how long each node took |
//! | `export`, `databricks` | the graph for other tools |

mod attempt;
mod command;
mod dag;
mod databricks;
mod export;
mod journal;
mod notebook;
mod pins;
mod run;
mod schedule;

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;

use atoll_ir::{SqlError, TableName};
use atoll_project::paths::{Sorted, reach, sort};
use atoll_project::{Job, JobKind, Mistake, Term, read_text};
use atoll_statements::{Body, parse_script};
use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use self::dag::{Line, Name};
use crate::{NodeKind, Problem, Project};

pub use self::run::{Orders, Run};

const FILE: &str = "workflow.dag";

/// Some of a project's models and jobs, and what each waits for.
#[derive(Clone)]
pub struct Workflow {
    project: Project,
    /// Each after its dependencies.
    nodes: Vec<Node>,
    /// What picked the nodes.
    terms: Vec<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
    /// The models and jobs that it waits for.
    pub depends_on: Vec<String>,
    /// The tables that it reads and that are not models.
    pub sources: Vec<String>,
    #[serde(skip)]
    key: TableName,
    /// The places of `depends_on` in the workflow.
    #[serde(skip)]
    parents: Vec<usize>,
}

impl NodeKind {
    pub fn is_model(self) -> bool {
        matches!(self, Self::MaterializedView | Self::StreamingTable)
    }
}

impl Project {
    /// The models and jobs that any of the terms picks, as in [`Project::select`]; with no terms,
    /// all.
    pub fn workflow(&self, terms: &[String]) -> Result<Workflow, Problem> {
        let path = self.root().join(FILE);
        let text = match std::fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            _ => read_text(&path, FILE)?,
        };
        let whole = Workflow::of(self, &text)?;
        if terms.is_empty() { Ok(whole) } else { whole.narrowed(terms) }
    }
}

impl Workflow {
    /// The whole graph. `dag` is the text of `workflow.dag`.
    pub(crate) fn of(project: &Project, dag: &str) -> Result<Self, Problem> {
        let placed = |(error, range): Mistake| Problem::in_bytes(error, FILE, dag, range);
        let (names, mut nodes) = declared(project)?;
        let mut written = HashMap::new();
        for Line { target, dependencies } in dag::parse(dag).map_err(placed)? {
            let target = find(project, &names, &target).map_err(placed)?;
            for name in dependencies {
                let parent = find(project, &names, &name).map_err(placed)?;
                nodes[target].parents.push(parent);
                written.insert((target, parent), name.range);
            }
        }
        let Sorted { order, tangles } =
            sort(nodes.len(), |node| nodes[node].parents.iter().copied());
        if let Some(cycle) = tangles.first().map(|tangle| &tangle.cycle) {
            let path = cycle.iter().map(|&node| &nodes[node].name).join(" <- ");
            let error = SqlError::new(format!("these wait for each other in a cycle: {path}"));
            let edges = cycle
                .iter()
                .copied()
                .tuple_windows()
                .filter_map(|edge| written.get(&edge).cloned());
            return Err(placed((error, edges.max_by_key(|range| range.start).unwrap_or_default())));
        }
        Ok(Self { project: project.clone(), nodes: pick(&nodes, &order), terms: Vec::new() })
    }

    /// Each after its dependencies.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The mistakes in models' files. Such a model has no edges of its own, and fails when it is
    /// run.
    pub fn problems(&self) -> Vec<&Problem> {
        let models = self.nodes.iter().filter_map(|node| self.project.definitions().get(&node.key));
        models.filter_map(|model| model.body.as_ref().err()).collect()
    }

    /// The SQL files of jobs that cannot be read or parsed.
    pub fn job_problems(&self) -> Vec<Problem> {
        let check = |path: &str| {
            let file = self.project.rendered(path)?;
            parse_script(&file.sql, self.project.dialect(), self.project.scope())
                .map(drop)
                .map_err(|error| file.problem(error))
        };
        let problems = self.nodes.iter().filter_map(|node| match &self.job(node)?.kind {
            JobKind::Sql(path) => check(path).err(),
            _ => None,
        });
        problems.collect()
    }

    fn job(&self, node: &Node) -> Option<&Job> {
        self.project.jobs().all.get(&node.key)
    }

    fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (child, node) in self.nodes.iter().enumerate() {
            node.parents.iter().for_each(|&parent| children[parent].push(child));
        }
        children
    }

    fn narrowed(self, terms: &[String]) -> Result<Self, Problem> {
        let (children, mut picked) = (self.children(), BTreeSet::new());
        let names: IndexSet<_> = self.nodes.iter().map(|node| &node.key).collect();
        for Term { name, with_above, with_below } in self.project.terms(terms) {
            let starts = match names.get_index_of(&name) {
                Some(node) => vec![node],
                None if with_below => {
                    let reads_it = |node: &Node| {
                        node.sources.iter().any(|source| TableName::dotted(source) == name)
                    };
                    self.nodes.iter().positions(reads_it).collect()
                }
                None => Vec::new(),
            };
            if starts.is_empty() {
                return Err(unknown(&self.project, &name, names).into());
            }
            picked.extend(reach(starts.clone(), |at| {
                self.nodes[at].parents.iter().copied().filter(|_| with_above)
            }));
            picked.extend(reach(starts, |at| children[at].iter().copied().filter(|_| with_below)));
        }
        Ok(Self {
            nodes: pick(&self.nodes, &Vec::from_iter(picked)),
            terms: terms.into(),
            project: self.project,
        })
    }
}

/// The jobs and the models, with the edges that SQL gives.
fn declared(project: &Project) -> Result<(IndexSet<TableName>, Vec<Node>), Problem> {
    let jobs = &project.jobs().all;
    if let Some(name) = jobs.keys().find(|name| project.definitions().contains_key(*name)) {
        return Err(Problem::new(format!("`{name}` is both a job and a model"))
            .with_help("rename the job in atoll.toml"));
    }
    let models = project.definitions().values().filter(|model| !model.is_view());
    let names: IndexSet<_> =
        jobs.keys().chain(models.clone().map(|model| &model.name)).cloned().collect();
    let node = |key: &TableName, kind, parents, sources| Node {
        name: key.to_string(),
        kind,
        depends_on: Vec::new(),
        sources,
        key: key.clone(),
        parents,
    };
    let job_nodes = jobs.iter().map(|(name, job)| {
        let kind = match job.kind {
            JobKind::Command(_) => NodeKind::Command,
            JobKind::Sql(_) => NodeKind::Sql,
            JobKind::Notebook { .. } => NodeKind::Notebook,
        };
        node(name, kind, Vec::new(), Vec::new())
    });
    let model_nodes = models.map(|model| {
        let is_streaming = matches!(model.body, Ok(Body::Streaming { .. }));
        let (parents, sources) = project.inputs(model).tables.iter().partition_map(|table| {
            // A job may have the name of the table that it fills. Only a line makes a model wait
            // for it.
            let parent = names.get_index_of(table).filter(|&place| place >= jobs.len());
            parent.map_or_else(
                || itertools::Either::Right(table.to_string()),
                itertools::Either::Left,
            )
        });
        node(
            &model.name,
            if is_streaming { NodeKind::StreamingTable } else { NodeKind::MaterializedView },
            parents,
            sources,
        )
    });
    let nodes = job_nodes.chain(model_nodes).collect();
    Ok((names, nodes))
}

fn find(project: &Project, names: &IndexSet<TableName>, name: &Name) -> Result<usize, Mistake> {
    let wanted = project.meant_by(name.text);
    names
        .get_index_of(&wanted)
        .ok_or_else(|| (unknown(project, &wanted, names), name.range.clone()))
}

fn unknown<'a>(
    project: &Project,
    name: &TableName,
    known: impl IntoIterator<Item = &'a TableName>,
) -> SqlError {
    if project.definitions().contains_key(name) {
        return SqlError::new(format!("`{name}` is a temporary view, which is never run"))
            .with_help("name the models that read it");
    }
    if project.definitions().values().any(|model| project.inputs(model).tables.contains(name)) {
        return SqlError::new(format!("there is no model or job `{name}`, only a source"))
            .with_help("name the job that loads it, or the models that read it");
    }
    SqlError::new(format!("there is no model or job `{name}`"))
        .with_help(format!("declare a job in atoll.toml, under [jobs.{name}]"))
        .suggesting(&name.to_string(), known.into_iter().map(TableName::to_string))
}

/// The nodes at these places, which must each come after their parents. An edge that runs through
/// nodes that are left out is kept, so that the order is.
fn pick(nodes: &[Node], places: &[usize]) -> Vec<Node> {
    let renumbered: &HashMap<usize, usize> = &places.iter().copied().zip(0..).collect();
    let moved = places.iter().map(|&place| {
        let through_others = |at: usize| {
            nodes[at].parents.iter().copied().filter(move |_| !renumbered.contains_key(&at))
        };
        let above = reach(nodes[place].parents.clone(), through_others);
        let parents = above
            .iter()
            .filter_map(|parent| renumbered.get(parent).copied())
            .sorted()
            .collect_vec();
        let depends_on = parents.iter().map(|&parent| nodes[places[parent]].name.clone()).collect();
        Node { parents, depends_on, ..nodes[place].clone() }
    });
    moved.collect()
}
