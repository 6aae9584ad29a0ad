//! The select list.

use sqlparser::ast::{
    ExceptSelectItem, ExcludeSelectItem, Expr, ObjectName, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Parsed, list, query, token_is, word_is};

pub(super) fn items(parser: &mut Parser) -> Parsed<Vec<SelectItem>> {
    parser.parse_comma_separated(item)
}

fn item(parser: &mut Parser) -> Parsed<SelectItem> {
    let mut ahead = 0;
    while token_is(parser, ahead + 1, &Token::Period) {
        ahead += 2;
    }
    if !token_is(parser, ahead, &Token::Mul) || !word_is(parser, ahead + 1, &["EXCEPT"]) {
        return parser.parse_select_item();
    }
    let (star, wildcard_token) =
        (parser.parse_wildcard_expr()?, parser.get_current_token().clone().into());
    let is_list = token_is(parser, 1, &Token::LParen)
        && !query::starts(parser, 2)
        && parser.parse_keyword(Keyword::EXCEPT);
    let names =
        if is_list { list(parser, |parser| parser.parse_object_name(false))? } else { Vec::new() };
    let options = WildcardAdditionalOptions { wildcard_token, ..without(names) };
    Ok(match star {
        Expr::QualifiedWildcard(table, _) => SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table),
            options,
        ),
        _ => SelectItem::Wildcard(options),
    })
}

/// The tree's EXCEPT holds only plain names, and its EXCLUDE dotted ones too.
pub(super) fn without(names: Vec<ObjectName>) -> WildcardAdditionalOptions {
    if names.iter().any(|name| name.0.len() > 1) {
        return WildcardAdditionalOptions {
            opt_exclude: Some(ExcludeSelectItem::Multiple(names)),
            ..Default::default()
        };
    }
    let mut plain = names.iter().filter_map(|name| name.0[0].as_ident().cloned());
    let opt_except = plain.next().map(|first_element| ExceptSelectItem {
        first_element,
        additional_elements: plain.collect(),
    });
    WildcardAdditionalOptions { opt_except, ..Default::default() }
}
