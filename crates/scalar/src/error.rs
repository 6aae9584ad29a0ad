//! A mistake in a query, with its place.

use sqlparser::tokenizer::Span;

pub type Result<T, E = SqlError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SqlError {
    pub message: String,
    /// Lines and columns count from 1, in characters.
    pub span: Option<Span>,
    pub help: Option<String>,
}

impl SqlError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    /// Places the error, unless it has a closer place already.
    pub fn at(mut self, span: Span) -> Self {
        self.span = self.span.or((span.start.line > 0).then_some(span));
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Suggests the known name that is closest to a mistyped one, if any is close.
    pub fn suggesting<S: AsRef<str>>(
        self,
        mistyped: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let mistyped = mistyped.to_lowercase();
        let distance =
            |name: &S| strsim::damerau_levenshtein(&mistyped, &name.as_ref().to_lowercase());
        let closest = known.into_iter().min_by_key(distance);
        match closest.filter(|name| distance(name) <= (mistyped.chars().count() / 3).max(1)) {
            Some(name) => self.with_help(format!("did you mean `{}`?", name.as_ref())),
            None => self,
        }
    }
}
