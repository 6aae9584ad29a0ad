//! The models that a command works on.

use atoll_ir::TableName;
use atoll_project::{Definition, File};
use atoll_statements::{Body, Timing};
use itertools::Itertools;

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

    /// All that a model's SQL stands in, with that of its flows and of the views that it reads.
    pub(crate) fn files_of<'a>(&'a self, model: &'a Definition) -> impl Iterator<Item = &'a File> {
        let texts = self.project.inputs(model).views.into_iter().chain([model]);
        texts.map(|text| &text.file).chain(&model.flow_files).map(|file| &**file)
    }

    /// Reads each file once, however many of the models stand in it.
    pub(crate) fn has_stale_file(&self) -> bool {
        let files = self.models().flat_map(|model| self.files_of(model));
        files.unique_by(|file| std::ptr::from_ref(*file)).any(File::is_stale)
    }

    /// The same models, in a project that [`Project::with`] made of theirs.
    pub(crate) fn within(&self, project: &Project) -> Self {
        Self { project: project.clone(), positions: self.positions.clone() }
    }

    /// Those of its models that have these names.
    pub(crate) fn among<'n>(&self, names: impl IntoIterator<Item = &'n TableName>) -> Self {
        let indexes = names.into_iter().filter_map(|name| self.index_of(name));
        let positions = indexes.map(|index| self.positions[index]).sorted().collect();
        Self { project: self.project.clone(), positions }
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

    /// Every model, of which there may be none.
    pub(crate) fn all(&self) -> Selection {
        let positions = self.definitions().values().positions(|model| !model.is_view()).collect();
        Selection { project: self.clone(), positions }
    }

    /// The models that state a target lag, if any do, and all that they read.
    pub fn with_target_lags(&self) -> Selection {
        let has_one = |model: &Definition| model.timing().and_then(Timing::lag).is_some();
        let positions = self.definitions().values().positions(has_one).collect();
        Selection { project: self.clone(), positions }.with_ancestors()
    }

    /// This model alone, if there is one.
    pub(crate) fn only(&self, model: &TableName) -> Selection {
        let positions = self.definitions().get_index_of(model).into_iter().collect();
        Selection { project: self.clone(), positions }
    }
}
