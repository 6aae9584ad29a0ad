//! What may stand in FROM besides a table: a stream, files, topics, or a table as it was.

use atoll_ingest::Options;
use atoll_ir::TableName;
use sqlparser::ast;
use sqlparser::tokenizer::Span;

#[derive(Clone)]
pub struct Feed {
    /// The name that stands for it. Feeds of one name are written alike.
    pub name: TableName,
    pub span: Span,
    pub kind: FeedKind,
}

#[derive(Clone)]
pub enum FeedKind {
    /// The rows appended to a table since the last refresh.
    Appended {
        table: TableName,
        skip_change_commits: bool,
    },
    Files(Box<FileFeed>),
    /// All the records of some topics or, when streaming, those not taken yet.
    Kafka {
        options: Box<atoll_kafka::Options>,
        streaming: bool,
    },
    Past {
        table: TableName,
        at: Past,
    },
    /// `list_files(path)`: a row for each file.
    Listing(Box<FileFeed>),
    /// Within a flow of snapshots, the version of one of them.
    SnapshotVersion(WhichVersion),
}

#[derive(Clone, Copy, PartialEq)]
pub enum WhichVersion {
    /// The last that was applied, if any was.
    Last,
    /// The one that is being read.
    Current,
}

impl FeedKind {
    pub(crate) fn table(&self) -> Option<&TableName> {
        match self {
            Self::Appended { table, .. } | Self::Past { table, .. } => Some(table),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub enum Past {
    Version(i64),
    Timestamp(Box<ast::Expr>),
}

impl Feed {
    pub fn table(&self) -> Option<&TableName> {
        self.kind.table()
    }

    pub fn is_stream(&self) -> bool {
        match &self.kind {
            FeedKind::Files(files) => files.streaming,
            FeedKind::Kafka { streaming, .. } => *streaming,
            kind => matches!(kind, FeedKind::Appended { .. }),
        }
    }
}

/// All the files at a path or, when streaming, those not taken yet.
#[derive(Clone)]
pub struct FileFeed {
    pub path: String,
    pub options: Options,
    pub streaming: bool,
    /// Whether its statement names `_metadata`. Only then is there such a column.
    pub with_metadata: bool,
    /// Whether `COPY INTO` takes its columns as they are, with no SELECT.
    pub is_read_whole: bool,
}

impl FileFeed {
    pub(crate) fn kind(path: String, options: Options, streaming: bool) -> FeedKind {
        FeedKind::Files(
            Self { path, options, streaming, with_metadata: false, is_read_whole: false }.into(),
        )
    }
}
