//! `--select`: `name`, `+name` with all that it reads, and `name+` with all that reads it.

use std::collections::BTreeSet;

use atoll_ir::{SqlError, TableName};

use super::{Definition, MODELS, Project};
use crate::Problem;
use crate::statement::{Body, plain};

/// Some of a project's models, each after those that it reads.
#[derive(Clone)]
pub struct Selection {
    pub(crate) project: Project,
    positions: Vec<usize>,
}

pub(crate) struct Term {
    pub(crate) name: TableName,
    pub(crate) with_above: bool,
    pub(crate) with_below: bool,
}

impl Term {
    /// Commas and spaces part terms too.
    pub(crate) fn all(terms: &[String]) -> impl Iterator<Item = Self> {
        terms.iter().flat_map(|terms| terms.split([',', ' '])).filter(|term| !term.is_empty()).map(|term| Self {
            name: plain(&TableName::dotted(term.trim_matches('+'))),
            with_above: term.starts_with('+'),
            with_below: term.ends_with('+'),
        })
    }
}

impl Project {
    /// This model alone, if there is one.
    pub(crate) fn only(&self, model: &TableName) -> Selection {
        Selection { project: self.clone(), positions: self.definitions().get_index_of(model).into_iter().collect() }
    }

    /// The models that any of the terms picks; with no terms, all.
    pub fn select(&self, terms: &[String]) -> Result<Selection, Problem> {
        let mut picked = BTreeSet::new();
        if terms.is_empty() {
            picked.extend(0..self.definitions().len());
        }
        for term in Term::all(terms) {
            picked.extend(self.pick(term)?);
        }
        picked.retain(|&position| !self.definitions()[position].is_view());
        match (picked.is_empty(), terms.is_empty()) {
            (true, true) => Err(Problem::new("the project has no models")
                .with_help(format!("put a SELECT in {MODELS}/name.sql, or name another project with --project"))),
            (true, false) => Err(Problem::new(format!("`{}` selects no model", terms.join(" ")))
                .with_help("a temporary view is not stored; `name+` selects the models that read it")),
            _ => Ok(Selection { project: self.clone(), positions: picked.into_iter().collect() }),
        }
    }

    fn pick(&self, Term { name, with_above, with_below }: Term) -> Result<BTreeSet<usize>, Problem> {
        let mut starts: Vec<usize> = self.definitions().get_index_of(&name).into_iter().collect();
        if starts.is_empty() && with_below {
            // A source has no definition, but what reads it does.
            let reads_it = |position: &usize| self.definitions()[*position].references.iter().any(|(n, _)| *n == name);
            starts.extend((0..self.definitions().len()).filter(reads_it));
        }
        if starts.is_empty() {
            return Err(self.no_such_model(&name));
        }
        let mut picked = BTreeSet::new();
        for start in starts {
            picked.insert(start);
            if with_above {
                picked.extend(self.above([start]));
            }
            if with_below {
                picked.extend(self.below(start));
            }
        }
        Ok(picked)
    }

    fn no_such_model(&self, name: &TableName) -> Problem {
        let mut error = SqlError::new(format!("there is no model `{name}`"));
        if let Some(broken) = self.definitions().values().find(|definition| definition.body.is_err()) {
            error = error.with_help(format!("{} has a mistake that may hide it", broken.file.path));
        }
        error.suggesting(&name.to_string(), self.definitions().keys().map(TableName::to_string)).into()
    }
}

impl Selection {
    pub(crate) fn models(&self) -> impl Iterator<Item = &Definition> {
        self.positions.iter().map(|&position| &self.project.definitions()[position])
    }

    pub(crate) fn model(&self, index: usize) -> &Definition {
        &self.project.definitions()[self.positions[index]]
    }

    /// The same models, in a project that [`Project::with`] made of theirs.
    pub(crate) fn within(&self, project: &Project) -> Self {
        Self { project: project.clone(), positions: self.positions.clone() }
    }

    /// Where a model stands among the selected ones.
    pub(crate) fn index_of(&self, name: &TableName) -> Option<usize> {
        self.positions.binary_search(&self.project.definitions().get_index_of(name)?).ok()
    }

    /// These models, and all that they read.
    pub fn with_ancestors(&self) -> Self {
        let mut picked = self.project.above(self.positions.iter().copied());
        picked.retain(|&position| !self.project.definitions()[position].is_view());
        Self { project: self.project.clone(), positions: picked.into_iter().collect() }
    }

    /// Without the streaming tables, which are then sources to the others.
    pub fn without_streaming_tables(&self) -> Self {
        let is_kept =
            |position: &usize| !matches!(self.project.definitions()[*position].body, Ok(Body::Streaming { .. }));
        Self { project: self.project.clone(), positions: self.positions.iter().copied().filter(is_kept).collect() }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn names(&self) -> Vec<String> {
        self.models().map(|model| model.name.to_string()).collect()
    }
}
