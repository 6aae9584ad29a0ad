//! Hive's clauses as Spark's. SORT BY becomes ORDER BY, which is one of the orders that it allows,
//! a window's DISTRIBUTE BY becomes PARTITION BY, and `LIMIT 10, 5` becomes `OFFSET 10 LIMIT 5`.

use sqlparser::keywords::Keyword::{self, BY, DISTRIBUTE, LIMIT, OVER, SORT};
use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) fn respell(tokens: &mut [TokenWithSpan]) {
    for at in 0..tokens.len() {
        let token = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map(|token| &token.token);
        let keyword = |at| {
            if let Some(Token::Word(word)) = token(at) { word.keyword } else { Keyword::NoKeyword }
        };
        let has_offset = matches!(
            [1, 2].map(|n| token(Some(at + n))),
            [Some(Token::Number(..)), Some(Token::Comma)]
        );
        let word = match (keyword(at.checked_sub(2)), keyword(Some(at)), keyword(Some(at + 1))) {
            (_, SORT, BY) => "ORDER",
            (OVER, DISTRIBUTE, BY) => "PARTITION",
            (_, LIMIT, _) if has_offset => {
                tokens[at + 2].token = Token::make_keyword("LIMIT");
                "OFFSET"
            }
            _ => continue,
        };
        tokens[at].token = Token::make_keyword(word);
    }
}
