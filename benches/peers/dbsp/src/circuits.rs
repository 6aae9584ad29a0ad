//! TPC-H's q1, q3, q5 and q13, without ORDER BY and LIMIT. Each filters and projects before it
//! joins, and so keeps as little as it can. Decimals are in hundredths, and dates are as 19950315.

use anyhow::{Result, bail};
use dbsp::utils::{Tup2, Tup3, Tup5, Tup6, Tup9};
use dbsp::{OrdZSet, RootCircuit, Stream};

use crate::tables::Tables;

/// Order, supplier, quantity, price, discount, tax, return flag, status, and day of shipping.
type Item = Tup9<i64, i64, i64, i64, i64, i64, u8, u8, i32>;
/// Key, customer, day, priority of shipping, and comment.
type Order = Tup5<i64, i64, i32, i32, String>;
/// Key, nation and segment.
type Customer = Tup3<i64, i64, String>;
/// Key and nation.
type Supplier = Tup2<i64, i64>;
/// Key, region and name.
type Nation = Tup3<i64, i64, String>;
/// Key and name.
type Region = Tup2<i64, String>;

/// Rows as text, with `|` between the values.
type View = Stream<RootCircuit, OrdZSet<String>>;

pub fn build(circuit: &RootCircuit, query: &str) -> Result<(View, Tables)> {
    let mut tables = Tables::default();
    let view = match query {
        "q1" => q1(circuit, &mut tables),
        "q3" => q3(circuit, &mut tables),
        "q5" => q5(circuit, &mut tables),
        "q13" => q13(circuit, &mut tables),
        _ => bail!("there is no circuit for {query}"),
    };
    Ok((view, tables))
}

/// In ten-thousandths.
fn revenue(&Tup9(_, _, _, price, discount, ..): &Item) -> i64 {
    price * (100 - discount)
}

fn q1(circuit: &RootCircuit, tables: &mut Tables) -> View {
    (tables.input::<Item>(circuit, "lineitem"))
        .flat_map_index(|item @ &Tup9(_, _, quantity, price, discount, tax, flag, status, day)| {
            let terms =
                Tup6(quantity, price, revenue(item), revenue(item) * (100 + tax), discount, 1);
            (day <= 19980902).then_some((Tup2(flag, status), terms))
        })
        .aggregate_linear(|terms: &Tup6<i64, i64, i64, i64, i64, i64>| *terms)
        .map(|(&Tup2(flag, status), &Tup6(quantity, price, net, charge, discount, count))| {
            let sums = format!("{quantity}e-2|{price}e-2|{net}e-4|{charge}e-6");
            let [a, b, c] =
                [quantity, price, discount].map(|sum| sum as f64 / count as f64 / 100.0);
            format!("{}|{}|{sums}|{a}|{b}|{c}|{count}", char::from(flag), char::from(status))
        })
}

fn q3(circuit: &RootCircuit, tables: &mut Tables) -> View {
    let customers = (tables.input::<Customer>(circuit, "customer"))
        .flat_map_index(|Tup3(key, _, segment)| (segment == "BUILDING").then_some((*key, ())));
    let items = (tables.input::<Item>(circuit, "lineitem"))
        .flat_map_index(|item| (item.8 > 19950315).then(|| (item.0, revenue(item))));
    (tables.input::<Order>(circuit, "orders"))
        .flat_map_index(|&Tup5(key, customer, day, priority, _)| {
            (day < 19950315).then_some((customer, Tup3(key, day, priority)))
        })
        .join_index(&customers, |_, &Tup3(key, day, priority), ()| [(key, Tup2(day, priority))])
        .join_index(&items, |&key, &Tup2(day, priority), &net| [(Tup3(key, day, priority), net)])
        .aggregate_linear(|net| *net)
        .map(|(Tup3(key, day, priority), net)| format!("{key}|{net}e-4|{day}|{priority}"))
}

fn q5(circuit: &RootCircuit, tables: &mut Tables) -> View {
    let regions = (tables.input::<Region>(circuit, "region"))
        .flat_map_index(|Tup2(key, name)| (name == "ASIA").then_some((*key, ())));
    let nations = (tables.input::<Nation>(circuit, "nation"))
        .map_index(|Tup3(key, region, name)| (*region, Tup2(*key, name.clone())))
        .join_index(&regions, |_, Tup2(key, name), ()| [(*key, name.clone())]);
    let customers = (tables.input::<Customer>(circuit, "customer"))
        .map_index(|&Tup3(key, nation, _)| (nation, key))
        .join_index(&nations, |&nation, &key, _| [(key, nation)]);
    let suppliers = (tables.input::<Supplier>(circuit, "supplier"))
        .map_index(|&Tup2(key, nation)| (nation, key))
        .join_index(&nations, |&nation, &key, name| [(Tup2(key, nation), name.clone())]);
    let items = (tables.input::<Item>(circuit, "lineitem"))
        .map_index(|item| (item.0, Tup2(item.1, revenue(item))));
    (tables.input::<Order>(circuit, "orders"))
        .flat_map_index(|&Tup5(key, customer, day, ..)| {
            (19940101..19950101).contains(&day).then_some((customer, key))
        })
        .join_index(&customers, |_, &key, &nation| [(key, nation)])
        .join_index(&items, |_, &nation, &Tup2(supplier, net)| [(Tup2(supplier, nation), net)])
        .join_index(&suppliers, |_, &net, name| [(name.clone(), net)])
        .aggregate_linear(|net| *net)
        .map(|(name, net)| format!("{name}|{net}e-4"))
}

fn q13(circuit: &RootCircuit, tables: &mut Tables) -> View {
    let is_special =
        |comment: &str| comment.split_once("special").is_some_and(|it| it.1.contains("requests"));
    let counts = (tables.input::<Order>(circuit, "orders"))
        .flat_map_index(move |order| (!is_special(&order.4)).then_some((order.1, ())))
        .aggregate_linear(|()| 1_i64)
        .map_index(|(&customer, &count)| (customer, Some(count)));
    (tables.input::<Customer>(circuit, "customer"))
        .map_index(|customer| (customer.0, ()))
        .left_join(&counts, |_, (), count| count.unwrap_or(0))
        .map_index(|&count| (count, ()))
        .aggregate_linear(|()| 1_i64)
        .map(|(count, customers)| format!("{count}|{customers}"))
}
