//! Orders the rows that tie in a top-k by their other columns.
//!
//! ```text
//! TopK 3 by price               TopK 3 by price, id, name
//!   Scan (id, name, price)  ⇒     Scan (id, name, price)
//! ```
//!
//! SQL allows any of the tied rows. With this order, every refresh and `verify` pick the same ones.

use crate::{Node, Rel, total_order};

pub(super) fn break_ties(rel: &Rel) -> Rel {
    rel.transform(&mut |rel| match rel.node() {
        Node::TopK(top) => {
            let order = total_order(&top.order, &top.partition, top.input.columns());
            top.input.top_k(&top.partition, &order, top.offset, top.limit)
        }
        _ => rel,
    })
}
