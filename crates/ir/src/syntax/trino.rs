//! Trino's brackets as Spark's: `ARRAY[1]` becomes `ARRAY(1)`, and `ROW(a ARRAY(INT))` becomes
//! `STRUCT<a ARRAY<INT>>`.

use sqlparser::keywords::Keyword::{self, ARRAY, AS, CREATE, MAP, ROW};
use sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) fn respell(tokens: &mut [TokenWithSpan]) {
    // What each open bracket is to be closed with.
    let mut closers = Vec::new();
    // From CREATE to the statement's AS or end, where a list holds columns with their types.
    let mut is_declaring = false;
    for at in 0..tokens.len() {
        match &tokens[at].token {
            Token::Word(word) if closers.is_empty() && matches!(word.keyword, CREATE | AS) => {
                is_declaring = word.keyword == CREATE;
            }
            Token::SemiColon => is_declaring = false,
            _ => {}
        }
        let before = |steps: usize| match at.checked_sub(steps).map(|at| &tokens[at].token) {
            Some(Token::Word(word)) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        let expects_type = before(2) == AS
            || closers.last() == Some(&Token::Gt)
            || (is_declaring && closers.len() == 1);
        let (opener, closer) = match (&tokens[at].token, before(1)) {
            (Token::LBracket, ARRAY) => (Token::LParen, Token::RParen),
            (Token::LBracket, _) => (Token::LBracket, Token::RBracket),
            (Token::LParen, ARRAY) => (Token::Lt, Token::Gt),
            (Token::LParen, MAP) if expects_type => (Token::Lt, Token::Gt),
            (Token::LParen, ROW) if expects_type => {
                tokens[at - 1].token = Token::make_keyword("STRUCT");
                (Token::Lt, Token::Gt)
            }
            (Token::LParen, _) => (Token::LParen, Token::RParen),
            (Token::RParen | Token::RBracket, _) => {
                match (closers.pop(), &tokens[at].token) {
                    (Some(Token::Gt), Token::RParen) => tokens[at].token = Token::Gt,
                    (Some(Token::RParen), Token::RBracket) => tokens[at].token = Token::RParen,
                    _ => {}
                }
                continue;
            }
            _ => continue,
        };
        tokens[at].token = opener;
        closers.push(closer);
    }
}
