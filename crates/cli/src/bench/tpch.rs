//! The TPC-H tables that the built-in models read, generated as they are written.

use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatchReader;
use arrow::datatypes::{Fields, Schema};
use atoll_ir::TableName;
use atoll_lake::Definition;
use futures::{StreamExt, TryStreamExt, stream};
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, RegionGenerator,
    SupplierGenerator,
};
use tpchgen::text::TextPool;
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, RegionArrow, SupplierArrow,
};

use super::source::Source;

pub(super) const MODELS: [(&str, &str); 1] = [("models/tpch.sql", include_str!("tpch.sql"))];

/// The tables that change, unless others are asked for.
pub(super) const FACTS: [&str; 2] = ["orders", "lineitem"];

/// What comments are cut from. The specification's 300 MB take long to make, and no model here
/// reads a comment.
static TEXT: LazyLock<TextPool> =
    LazyLock::new(|| TextPool::new(2 << 20, Distributions::static_default()));

pub(super) fn sources(scale: f64) -> Vec<Source> {
    let (words, text) = (Distributions::static_default(), &*TEXT);
    let share_of = |rows: i64| move |share: f64| (rows as f64 * share).round() as u64;
    let orders_in = share_of(OrderGenerator::calculate_row_count(scale, 1, 1));
    // Counted order by order, so that an order and its items arrive in the same change.
    let items_in = move |share| {
        let mut lines = OrderGenerator::create_line_count_random();
        let lines_of_next = |_| {
            let count = lines.next_value();
            lines.row_finished();
            count as u64
        };
        (0..orders_in(share)).map(lines_of_next).sum()
    };
    let orders = OrderGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text);
    let items = LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text);
    let customers =
        CustomerGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text);
    let suppliers =
        SupplierGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text);
    let nations = NationGenerator::new_with_distributions_and_text_pool(words, text);
    let regions = RegionGenerator::new_with_distributions_and_text_pool(words, text);
    vec![
        source("orders", OrderArrow::new(orders), orders_in),
        source("lineitem", LineItemArrow::new(items), items_in),
        source(
            "customer",
            CustomerArrow::new(customers),
            share_of(CustomerGenerator::calculate_row_count(scale, 1, 1)),
        ),
        source(
            "supplier",
            SupplierArrow::new(suppliers),
            share_of(SupplierGenerator::calculate_row_count(scale, 1, 1)),
        ),
        source("nation", NationArrow::new(nations), share_of(25)),
        source("region", RegionArrow::new(regions), share_of(5)),
    ]
}

fn source(
    name: &str,
    rows: impl RecordBatchReader + Send + 'static,
    rows_in: impl Fn(f64) -> u64 + Send + Sync + 'static,
) -> Source {
    let fields: Fields = rows
        .schema()
        .fields()
        .iter()
        .map(|field| field.as_ref().clone().with_nullable(true))
        .collect();
    let schema = Arc::new(Schema::new(fields));
    let definition =
        Definition { schema, layout: Default::default(), properties: Default::default() };
    Source::new(TableName::dotted(name), definition, stream::iter(rows).err_into().boxed(), rows_in)
}
