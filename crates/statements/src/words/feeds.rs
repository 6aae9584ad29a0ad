//! What may stand in FROM besides a table: `STREAM t`, `read_files(…)`, `t VERSION AS OF n` and
//! their kin.
//!
//! Each is cut out of the tokens before a statement is parsed, and a made-up table name takes its
//! place. So the parser and the binder meet only tables, and the catalog answers for that name.

use std::ops::ControlFlow;

use atoll_ingest::Options;
use atoll_ir::{SqlError, TableName};
use sha2::{Digest, Sha256};
use sqlparser::ast::{
    self, ExceptSelectItem, Ident, SelectItem, SelectItemQualifiedWildcardKind, TableAlias,
    TableFactor, VisitMut, VisitorMut,
};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::words::{Words, files, kafka};
use crate::{Feed, FeedKind, FileFeed, Past, Result, WhichVersion};

const METADATA: &str = "_metadata";

/// Words that may follow a table which is itself called `stream`.
const AFTER_A_TABLE: [&str; 22] = [
    "AS",
    "WHERE",
    "GROUP",
    "HAVING",
    "QUALIFY",
    "WINDOW",
    "ORDER",
    "LIMIT",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "FULL",
    "CROSS",
    "NATURAL",
    "LATERAL",
    "ON",
    "USING",
    "SET",
];

/// A statement's tokens with its feeds replaced, and those feeds. It stops replacing at the first
/// that is wrong.
pub(crate) fn extract(mut words: Words) -> (Vec<TokenWithSpan>, Vec<Feed>, Option<SqlError>) {
    let (mut tokens, mut feeds, mut mistake) = (Vec::new(), Vec::new(), None);
    let (is_copy, mut before_a_table) = (words.sees("COPY INTO"), false);
    let (mut in_from, names_metadata) =
        (vec![false], words.mentions(METADATA) || words.mentions("input_file_name"));
    while !words.at_end() {
        let (start, span) = (words.position(), words.span());
        match if before_a_table && mistake.is_none() { feed(&mut words, is_copy) } else { Ok(None) }
        {
            Ok(Some((mut kind, alias))) => {
                let mut text: String =
                    words.since(start).map(|token| format!("{token} ")).collect();
                if let FeedKind::Files(files) = &mut kind {
                    files.with_metadata = names_metadata;
                    text += if names_metadata { METADATA } else { "" };
                }
                if !words.namespace().is_empty() {
                    text.extend(kind.table().map(TableName::key));
                }
                let name = format!("feed {:.16}", format!("{:x}", Sha256::digest(text)));
                tokens.push(TokenWithSpan::new(Token::make_word(&name, Some('`')), span));
                tokens.extend(alias);
                feeds.push(Feed { name: TableName::new([name]), span, kind });
                before_a_table = false;
                continue;
            }
            Ok(None) => {}
            Err(error) => mistake = Some(error),
        }
        words.rewind(start);
        // The source of `FROM SNAPSHOT` comes one word later.
        let opens = (before_a_table && words.sees("SNAPSHOT"))
            || ["FROM", "JOIN", "USING"].iter().any(|word| words.sees(word));
        let closes =
            ["SELECT", "WHERE", "GROUP BY", "ORDER BY", "KEYS"].iter().any(|word| words.sees(word));
        if let Some(clause) = in_from.last_mut().filter(|_| opens || closes) {
            *clause = opens;
        }
        let token = words.next_token();
        match token.token {
            Token::LParen => in_from.push(false),
            Token::RParen => drop(in_from.pop()),
            _ => {}
        }
        before_a_table = opens || (token.token == Token::Comma && in_from.last() == Some(&true));
        tokens.push(token);
    }
    (tokens, feeds, mistake)
}

/// Also gives the tokens of an alias, if one stood in the middle of it.
fn feed(words: &mut Words, is_copy: bool) -> Result<Option<(FeedKind, Vec<TokenWithSpan>)>> {
    let start = words.position();
    if words.take("STREAM") {
        let enclosed = words.symbol(Token::LParen);
        if enclosed || (words.sees_name() && !AFTER_A_TABLE.iter().any(|word| words.sees(word))) {
            return stream(words, enclosed).map(Some);
        }
        words.rewind(start);
    }
    let kind = match files::parse(words, false)? {
        None if is_copy && let Ok(path) = words.string() => {
            Some(FileFeed::kind(path, Options::default(), true))
        }
        None if let Some(topics) = kafka::parse(words, false)? => Some(topics),
        None if let Some(which) = snapshot_version(words) => Some(FeedKind::SnapshotVersion(which)),
        None if words.sees_name() => past(words)?,
        files => files,
    };
    Ok(kind.map(|kind| (kind, Vec::new())))
}

fn snapshot_version(words: &mut Words) -> Option<WhichVersion> {
    let start = words.position();
    let names = [
        ("last_snapshot_version", WhichVersion::Last),
        ("current_snapshot_version", WhichVersion::Current),
    ];
    let (_, which) = names.into_iter().find(|(name, _)| words.take(name))?;
    let is_call = words.symbol(Token::LParen) && words.symbol(Token::RParen);
    if !is_call {
        words.rewind(start);
    }
    is_call.then_some(which)
}

fn stream(words: &mut Words, enclosed: bool) -> Result<(FeedKind, Vec<TokenWithSpan>)> {
    let mut kind = match files::parse(words, true)? {
        Some(files) => files,
        None if let Some(topics) = kafka::parse(words, true)? => topics,
        None => FeedKind::Appended { table: words.table_name()?.0, skip_change_commits: false },
    };
    let mut options = |words: &mut Words| -> Result<bool> {
        let FeedKind::Appended { skip_change_commits, .. } = &mut kind else { return Ok(false) };
        let found = words.take("WITH");
        if found {
            *skip_change_commits = words.list(skip_option)?.contains(&true);
        }
        Ok(found)
    };
    options(words)?;
    if enclosed {
        words.require_symbol(Token::RParen)?;
    }
    options(words)?;
    let end = words.position();
    words.take("AS");
    if words.identifier().is_ok() {
        let alias = words.since(end).cloned().collect();
        if options(words)? {
            return Ok((kind, alias));
        }
    }
    words.rewind(end);
    Ok((kind, Vec::new()))
}

fn skip_option(words: &mut Words) -> Result<bool> {
    let wrong = words.expected("SKIPCHANGECOMMITS");
    if !words.setting()?.eq_ignore_ascii_case("skipChangeCommits") {
        return Err(wrong);
    }
    Ok(!words.symbol(Token::Eq) || words.setting()?.eq_ignore_ascii_case("true"))
}

fn past(words: &mut Words) -> Result<Option<FeedKind>> {
    let Ok((table, _)) = words.table_name() else { return Ok(None) };
    words.take("FOR");
    Ok(as_of(words)?.map(|at| FeedKind::Past { table, at }))
}

pub(crate) fn as_of(words: &mut Words) -> Result<Option<Past>> {
    Ok(if words.take("VERSION AS OF") || words.take("SYSTEM_VERSION AS OF") {
        let wrong = words.expected("a version number");
        Some(Past::Version(words.setting()?.parse().map_err(|_| wrong)?))
    } else if words.take("TIMESTAMP AS OF") || words.take("SYSTEM_TIME AS OF") {
        Some(Past::Timestamp(words.expression()?.into()))
    } else {
        None
    })
}

/// Lets a feed's columns be qualified by the name of its table, and leaves `_metadata` out of `*`.
pub(crate) fn name_feeds(query: &mut ast::Query, feeds: &[Feed]) {
    struct Namer<'a>(&'a [Feed]);

    impl VisitorMut for Namer<'_> {
        type Break = ();

        fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
            let joined = select.from.iter_mut().flat_map(|from| {
                [&mut from.relation]
                    .into_iter()
                    .chain(from.joins.iter_mut().map(|join| &mut join.relation))
            });
            for factor in joined {
                let TableFactor::Table { name, alias, .. } = factor else { continue };
                let is_it =
                    |feed: &&Feed| TableName::from_ast(name).is_ok_and(|name| name == feed.name);
                let Some(feed) = self.0.iter().find(is_it) else { continue };
                let name = Ident::new(match feed.table().and_then(|table| table.parts().last()) {
                    Some(table) => table,
                    None if matches!(feed.kind, FeedKind::Kafka { .. }) => "read_kafka",
                    None => "read_files",
                });
                let alias = alias.get_or_insert(TableAlias {
                    explicit: true,
                    name,
                    columns: Vec::new(),
                    at: None,
                });
                if matches!(&feed.kind, FeedKind::Files(files) if files.with_metadata) {
                    select.projection.iter_mut().for_each(|item| hide_metadata(item, &alias.name));
                }
            }
            ControlFlow::Continue(())
        }
    }
    if !feeds.is_empty() {
        let _ = query.visit(&mut Namer(feeds));
    }
}

fn hide_metadata(item: &mut SelectItem, files: &Ident) {
    let options = match item {
        SelectItem::Wildcard(options) => options,
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table),
            options,
        ) if TableName::from_ast(table)
            .is_ok_and(|table| table == TableName::new([&files.value])) =>
        {
            options
        }
        _ => return,
    };
    let except = options.opt_except.take().into_iter();
    let others =
        except.flat_map(|list| [list.first_element].into_iter().chain(list.additional_elements));
    let additional_elements =
        others.filter(|name| !name.value.eq_ignore_ascii_case(METADATA)).collect();
    options.opt_except =
        Some(ExceptSelectItem { first_element: Ident::new(METADATA), additional_elements });
}
