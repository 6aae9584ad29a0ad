//! Keeps a table equal to what reading all the files of a path at once would give, in whatever
//! order they came.
//!
//! A stream settles a column's type when it first meets it. A mirror instead keeps a [`Survey`] of
//! its files, which gives the columns of all of them at the cost of the new ones. Where the rows
//! that it has cannot stay under those columns, or a file that it has taken is changed or gone, it
//! starts over.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Fields};
use atoll_ingest::{Depth, File, Landing, Survey};
use atoll_ir::Dialect;
use atoll_scalar::type_name;
use atoll_statements::FileFeed;

use super::progress::{Progress, Taken, stamp};
use super::{FileInput, Loader};
use crate::failure::{Failure, Remedy, Result};

impl Loader<'_> {
    /// Makes this the loader of a mirror, which has one flow, over these files.
    pub(crate) async fn mirror(&mut self, landing: &Landing) -> Result<()> {
        self.is_mirror = true;
        let present: BTreeMap<_, _> =
            landing.list().await?.iter().map(|file| (file.path.clone(), stamp(file))).collect();
        let is_outdated = |taken: &Taken| {
            taken.root.as_ref().is_some_and(|root| *root != landing.root)
                || taken.files.iter().any(|(path, stamp)| present.get(path) != Some(stamp))
        };
        if self.progress.flows.values().any(is_outdated) {
            self.start_over();
        }
        Ok(())
    }

    pub(super) fn start_over(&mut self) {
        (self.resets, self.progress) = (true, Progress::default());
    }

    /// The new files, with the columns of all the files.
    pub(super) async fn mirrored(
        &self,
        feed: &FileFeed,
        new: Vec<File>,
        taken: &mut Taken,
    ) -> Result<FileInput> {
        let landing = self.tables.project().landing(feed).await?;
        // A mirror that has no survey got its columns as a stream does, and so may lack some that
        // its files have.
        let (earlier, was_whole) = match taken.survey.take() {
            Some(survey) => (survey, true),
            None => {
                let (survey, columns) =
                    landing.survey(&Survey::default(), &self.taken_files(&landing).await?).await?;
                (
                    survey,
                    self.stored_columns()
                        .is_none_or(|stored| lacking(&columns.data(), &stored).is_none()),
                )
            }
        };
        let (survey, columns) = landing.survey(&earlier, &new).await?;
        let rows_stay = |stored: Fields| {
            was_whole && survey.continues(&earlier) && lacking(&stored, &columns.fields()).is_none()
        };
        if !self.stored_columns().is_none_or(rows_stay) {
            let remedy = Some(Remedy::StartingOver);
            return Err(Failure {
                remedy,
                ..Failure::new(format!("the columns at `{}` have changed", landing.path))
            });
        }
        (taken.survey, taken.root) =
            (Some(survey), feed.with_metadata.then(|| landing.root.clone()));
        Ok(FileInput::with_columns(landing, new, columns))
    }

    /// The files that a mirror holds, to be read afresh; nothing if they are no longer as it took
    /// them. Fails if they have other columns than it has.
    pub(crate) async fn originals(&self, landing: Landing) -> Result<Option<FileInput>> {
        let Some(stored) = self.stored_columns() else { return Ok(None) };
        let files = self.taken_files(&landing).await?;
        let input = FileInput::new(landing, files, None, Depth::Whole).await?;
        let (in_files, path) = (input.columns.data(), &input.landing.path);
        let Some(name) = lacking(&in_files, &stored).or(lacking(&stored, &input.columns.fields()))
        else {
            return Ok(Some(input));
        };
        let described = |fields: &Fields| {
            fields
                .find(&name)
                .map_or("absent".into(), |(_, field)| type_name(field.data_type(), Dialect::Spark))
        };
        let (in_files, in_copy) = (described(&in_files), described(&stored));
        let message = format!(
            "the column `{name}` is {in_files} in the files at `{path}`, and {in_copy} in its copy"
        );
        Err(Failure::new(message).with_help("a refresh reads the files again"))
    }

    async fn taken_files(&self, landing: &Landing) -> Result<Vec<File>> {
        let mut files = landing.list().await?;
        files.retain(|file| {
            self.progress.flows.values().any(|taken| taken.files.contains_key(&file.path))
        });
        Ok(files)
    }

    fn stored_columns(&self) -> Option<Fields> {
        self.current.as_ref().filter(|_| !self.resets).map(|table| table.schema().fields().clone())
    }
}

/// The name of one of these columns that is not among the others with its type and all its nested
/// fields.
fn lacking(columns: &Fields, others: &Fields) -> Option<String> {
    let is_kept = |name: &str, own: &DataType| {
        others.find(name).is_some_and(|(_, f)| extends(f.data_type(), own))
    };
    columns
        .iter()
        .find(|field| !is_kept(field.name(), field.data_type()))
        .map(|field| field.name().clone())
}

/// Whether a type is another with at most some nested fields added.
fn extends(new: &DataType, old: &DataType) -> bool {
    match (new, old) {
        (DataType::Struct(new), DataType::Struct(old)) => lacking(old, new).is_none(),
        (DataType::List(new), DataType::List(old))
        | (DataType::Map(new, _), DataType::Map(old, _)) => {
            extends(new.data_type(), old.data_type())
        }
        _ => new == old,
    }
}
