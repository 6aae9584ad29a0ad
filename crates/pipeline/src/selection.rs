//! The models that a command works on.

use atoll_ir::TableName;
use atoll_project::Definition;
use atoll_statements::Body;

use crate::{Problem, Project};

/// Some of a project's models, each after those that it reads.
#[derive(Clone)]
pub struct Selection {
    pub(crate) project: Project,
    positions: Vec<usize>,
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
        let is_kept = |position: &usize| {
            !matches!(self.project.definitions()[*position].body, Ok(Body::Streaming { .. }))
        };
        Self {
            project: self.project.clone(),
            positions: self.positions.iter().copied().filter(is_kept).collect(),
        }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn names(&self) -> Vec<String> {
        self.models().map(|model| model.name.to_string()).collect()
    }
}

impl Project {
    /// The models that any of the terms picks; with no terms, all.
    pub fn select(&self, terms: &[String]) -> Result<Selection, Problem> {
        Ok(Selection { project: self.clone(), positions: self.parsed.select(terms)? })
    }

    /// This model alone, if there is one.
    pub(crate) fn only(&self, model: &TableName) -> Selection {
        let positions = self.definitions().get_index_of(model).into_iter().collect();
        Selection { project: self.clone(), positions }
    }
}
