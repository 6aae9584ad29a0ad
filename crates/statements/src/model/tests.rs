use super::*;

fn parsed(sql: &str) -> Vec<Statement> {
    parse(sql, Dialect::Spark, &Scope::default()).unwrap()
}

fn mistake(sql: &str) -> SqlError {
    parsed(sql).remove(0).body.err().expect("the statement is wrong")
}

#[test]
fn reads_every_clause() {
    let sql = "create or refresh materialized view LIVE.Totals (k int not null primary key comment 'key', `total`,
               constraint known foreign key (k) references db.keys (k) rely)
               comment 'sums' partitioned by (k) cluster by (total) refresh policy incremental strict
               tblproperties ('a' = 'b', delta.appendOnly = false, n 3) as select 1, 2;";
    let Statement {
        heading: Heading { name, .. }, body: Ok(Body::Materialized { table, .. }), ..
    } = parsed(sql).remove(0)
    else {
        panic!()
    };
    assert_eq!(name.unwrap().to_string(), "Totals");
    let columns: Vec<_> =
        table.columns.iter().map(|c| (&*c.name.value, c.typed.is_some(), c.not_null)).collect();
    assert_eq!(columns, [("k", true, true), ("total", false, false)]);
    assert_eq!((&*table.partition_by[0].value, &*table.cluster_by[0].value), ("k", "total"));
    assert!(matches!(table.policy, Some(Policy::IncrementalStrict)));
    let properties: Vec<_> =
        table.properties.iter().map(|(key, value)| format!("{key}={value}")).collect();
    assert_eq!(properties, ["a=b", "comment=sums", "delta.appendOnly=false", "n=3"]);
}

#[test]
fn goes_on_after_a_wrong_statement() {
    let sql = "CREATE MATERIALIZED VIEW a AS SELECT (1 +; CREATE TEMPORARY VIEW b AS SELECT ';';;
               CREATE MATERIALIZED VIEW c AS; CREATE LIVE TABLE d AS SELECT 1 -- done";
    let outline = |statement: &Statement| {
        (statement.heading.name.as_ref().unwrap().to_string(), statement.body.is_ok())
    };
    let expected = [("a", false), ("b", true), ("c", false), ("d", true)]
        .map(|(name, ok)| (name.to_owned(), ok));
    assert_eq!(parsed(sql).iter().map(outline).collect::<Vec<_>>(), expected);
}

#[test]
fn suggests_a_mistyped_word() {
    let error = mistake("CREATE MATERIALISED VIEW a AS SELECT 1");
    assert_eq!(error.help.as_deref(), Some("did you mean `MATERIALIZED`?"));
    assert_eq!(error.span.unwrap().start.column, 8);
}

#[test]
fn places_a_mistake_at_the_end_of_the_text() {
    assert_eq!(mistake("CREATE MATERIALIZED VIEW\n a\n\n").span.unwrap().start.line, 2);
}
