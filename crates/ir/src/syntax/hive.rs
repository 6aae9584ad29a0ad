//! Hive's SORT BY as ORDER BY, which is one of the orders that it allows, and a window's DISTRIBUTE BY as PARTITION BY.

use sqlparser::keywords::Keyword::{self, BY, DISTRIBUTE, OVER, SORT};
use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) fn respell(tokens: &mut [TokenWithSpan]) {
    for at in 0..tokens.len() {
        let keyword = |at: Option<usize>| match at.and_then(|at| tokens.get(at)).map(|token| &token.token) {
            Some(Token::Word(word)) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        let word = match (keyword(at.checked_sub(2)), keyword(Some(at)), keyword(Some(at + 1))) {
            (_, SORT, BY) => "ORDER",
            (OVER, DISTRIBUTE, BY) => "PARTITION",
            _ => continue,
        };
        tokens[at].token = Token::make_keyword(word);
    }
}
