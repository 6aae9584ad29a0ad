//! Why files could not be read.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Listing(String),
    /// One file is malformed, half-written or ambiguous.
    #[error("{path}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    File { path: String, line: Option<u64>, message: String },
    /// A file holds what the sample did not show. Infer from whole files, and read again.
    #[error("{path} changed while it was being read")]
    Unforeseen { path: String },
}

/// An error within a file, before it is known which.
#[derive(Debug)]
pub(crate) enum Fault {
    Bad { line: Option<u64>, message: String },
    Unforeseen,
}

impl Fault {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self::Bad { line: None, message: message.to_string() }
    }

    /// Gives it a line, unless it has one.
    pub(crate) fn at(self, at: u64) -> Self {
        match self {
            Self::Bad { line, message } => Self::Bad { line: line.or(Some(at)), message },
            Self::Unforeseen => self,
        }
    }

    pub(crate) fn in_file(self, path: &str) -> Error {
        match self {
            Self::Bad { line, message } => Error::File { path: path.into(), line, message },
            Self::Unforeseen => Error::Unforeseen { path: path.into() },
        }
    }
}
