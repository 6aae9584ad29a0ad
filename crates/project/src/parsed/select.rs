//! `--select`: `name`, `+name` with all that it reads, and `name+` with all that reads it.

use std::collections::BTreeSet;

use atoll_ir::{SqlError, TableName};
use atoll_statements::plain;
use itertools::Itertools;

use super::ParsedProject;
use crate::file::MODELS;
use crate::{Definition, Problem};

pub struct Term {
    pub name: TableName,
    pub with_above: bool,
    pub with_below: bool,
}

impl ParsedProject {
    /// Commas and spaces part terms too.
    pub fn terms(&self, terms: &[String]) -> impl Iterator<Item = Term> {
        terms.iter().flat_map(|terms| terms.split([',', ' '])).filter(|term| !term.is_empty()).map(
            |term| Term {
                name: self.meant_by(term.trim_matches('+')),
                with_above: term.starts_with('+'),
                with_below: term.ends_with('+'),
            },
        )
    }

    /// The model or source that a user means. A name may leave out its schema, if only one model has it.
    pub fn meant_by(&self, written: &str) -> TableName {
        let name = plain(&TableName::dotted(written));
        let is_known = |name: &TableName| {
            let is_read =
                |model: &Definition| model.references.iter().any(|(read, _)| read == name);
            self.definitions().contains_key(name)
                || self.jobs().all.contains_key(name)
                || self.definitions().values().any(is_read)
        };
        let ending = format!(".{}", name.key());
        let longer = self.definitions().keys().filter(|known| known.key().ends_with(&ending));
        let known = [name.clone(), self.scope.whole(&name)].into_iter().find(is_known);
        known.or_else(|| longer.exactly_one().ok().cloned()).unwrap_or(name)
    }

    /// The positions of the models that any of the terms picks; with no terms, of all.
    pub fn select(&self, terms: &[String]) -> Result<Vec<usize>, Problem> {
        let mut picked = BTreeSet::new();
        if terms.is_empty() {
            picked.extend(0..self.definitions().len());
        }
        for term in self.terms(terms) {
            picked.extend(self.pick(term)?);
        }
        picked.retain(|&position| !self.definitions()[position].is_view());
        match (picked.is_empty(), terms.is_empty()) {
            (true, true) => Err(Problem::new("the project has no models").with_help(format!(
                "put a SELECT in {MODELS}/name.sql, or name another project with --project; dbt's maintained \
                 models show once it has run them"
            ))),
            (true, false) => Err(Problem::new(format!("`{}` selects no model", terms.join(" ")))
                .with_help(
                    "a temporary view is not stored; `name+` selects the models that read it",
                )),
            _ => Ok(picked.into_iter().collect()),
        }
    }

    fn pick(
        &self,
        Term { name, with_above, with_below }: Term,
    ) -> Result<BTreeSet<usize>, Problem> {
        let mut starts: Vec<usize> = self.definitions().get_index_of(&name).into_iter().collect();
        if starts.is_empty() && with_below {
            // A source has no definition, but what reads it does.
            let reads_it = |position: &usize| {
                self.definitions()[*position].references.iter().any(|(n, _)| *n == name)
            };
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
        if let Some(broken) =
            self.definitions().values().find(|definition| definition.body.is_err())
        {
            error = error.with_help(format!("{} has a mistake that may hide it", broken.file.path));
        }
        error
            .suggesting(&name.to_string(), self.definitions().keys().map(TableName::to_string))
            .into()
    }
}
