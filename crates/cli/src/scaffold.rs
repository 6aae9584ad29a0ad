//! Writes the files of a new project.

use std::path::Path;

use atoll_pipeline::Problem;

use crate::exit::{Failure, Result};

/// `files` are paths within the folder, with their text. The folder must be new or empty.
pub(crate) fn write(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    let is_visible =
        |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    if folder.read_dir().map_or(folder.exists(), |entries| entries.flatten().any(is_visible)) {
        let problem = Problem::new(format!("{} is not an empty folder", folder.display()));
        return Err(Failure::usage(problem.with_help("name a new one")));
    }
    files.iter().try_for_each(|(path, text)| write_file(&folder.join(path), text))
}

pub(crate) fn write_file(path: &Path, text: &str) -> Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text));
    written.map_err(|error| Failure::of(format!("cannot write {}: {error}", path.display())))
}
