//! What the clauses that sqlparser reads may hold, and the hook that hands their expressions to us.

use sqlparser::ast::Expr;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;

use super::{Parsed, expr};

#[derive(Debug)]
pub(super) struct Grammar;

/// Words that start a clause or a join, and so are no alias unless AS precedes them.
const NOT_AN_ALIAS: &[Keyword] = {
    use Keyword::*;
    &[
        ANTI,
        CLUSTER,
        CROSS,
        DISTRIBUTE,
        EXCEPT,
        FETCH,
        FOR,
        FROM,
        FULL,
        GROUP,
        HAVING,
        INNER,
        INTERSECT,
        INTO,
        JOIN,
        LATERAL,
        LEFT,
        LIMIT,
        MINUS,
        NATURAL,
        OFFSET,
        ON,
        ORDER,
        OUTER,
        PIVOT,
        QUALIFY,
        RIGHT,
        SELECT,
        SEMI,
        SET,
        SORT,
        TABLESAMPLE,
        UNION,
        UNPIVOT,
        USING,
        WHEN,
        WHERE,
        WINDOW,
        WITH,
    ]
};

pub(super) fn is_alias(keyword: &Keyword) -> bool {
    !NOT_AN_ALIAS.contains(keyword)
}

macro_rules! allow {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool { true })*
    };
}

impl Dialect for Grammar {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    /// Reads a whole expression, so that no operator is ever left for sqlparser.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        Some(expr::expression(parser))
    }

    fn get_next_precedence(&self, _: &Parser) -> Option<Parsed<u8>> {
        Some(Ok(0))
    }

    fn is_column_alias(&self, keyword: &Keyword, _: &mut Parser) -> bool {
        is_alias(keyword)
    }

    fn is_table_alias(&self, keyword: &Keyword, _: &mut Parser) -> bool {
        is_alias(keyword)
    }

    allow!(
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_create_table_using,
        supports_filter_during_aggregation,
        supports_long_type_as_bigint,
        supports_map_literal_with_angle_brackets,
        supports_order_by_all,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_string_literal_concatenation,
        supports_struct_literal,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    );
}
