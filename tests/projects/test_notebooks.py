"""The SQL pipelines of databricks/delta-live-tables-notebooks, unchanged, on made-up rows.

Each gets two batches of rows. After each, every model must refresh, hold rows and pass `atoll verify`. Where the
repository makes a pipeline's input in Python, a table of that name stands in for it.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.project import Project

PATHS = '[paths]\n"/databricks-datasets" = "data"\n"/FileStore" = "data"\n"dbfs:/data" = "data"\n'


@dataclass
class Pipeline:
    notebooks: list[str]
    # Is given the project and the number of the batch.
    arrive: Callable[[Project, int], None]
    # What a model holds in the end, worked out from the rows by hand.
    query: str
    expected: list[list]
    settings: str = ""
    # What its owner does outside the pipeline.
    own_models: dict[str, str] = field(default_factory=dict)


def land(project, path, *records):
    project.write(f"data/{path}", "\n".join(map(json.dumps, records)))


def append(project, table, query):
    project.rows(f"CREATE TABLE IF NOT EXISTS {table} AS SELECT * FROM ({query}) LIMIT 0; INSERT INTO {table} {query}")


def covid(project, batch):
    day = {"Country/Region": "US", "Province/State": "Washington", "Deaths": 1, "Recovered": 2, "last_update": "now"}
    later = {"FIPS": "53033"} if batch else {}
    records = [day | later | {"Confirmed": count} for count in (10 + batch, None)]
    land(project, f"COVID/CSSEGISandData/json/2020-03-0{batch + 1}.json", *records)


def loans(project, batch):
    texts = {"int_rate": "10.5%", "revol_util": "30%", "earliest_cr_line": "Jan-2001", "emp_length": "10+ years"}
    texts |= dict.fromkeys(["grade", "addr_state", "term", "home_ownership", "purpose", "application_type"], "x")
    numbers = dict.fromkeys(["loan_amnt", "annual_inc", "dti", "delinq_2yrs", "total_acc", "avg_cur_bal"], 100.0)
    loan = texts | numbers | {"verification_status": "Source Verified", "total_pymnt": 120.0 + batch}
    rows = [loan | {"loan_status": status, "issue_d": f"Mar-{year}"} for status, year in LOANS]
    folder = project.root / "data/samples/lending_club/parquet"
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / f"{batch}.parquet")


LOANS = [("Fully Paid", 2014), ("Default", 2017), ("Current", 2014)]


def retail(project, batch):
    header = "customer_id,customer_name,state,city,lon,lat,units_purchased,loyalty_segment"
    city = ["Los Angeles", "Chicago"][batch]
    if batch == 0:
        rows = "0,c0,CA,Los Angeles,1.5,2.5,3,1\n1,c1,IL,Chicago,1.5,2.5,3,1"
        project.write("data/retail-org/customers/all.csv", f"{header}\n{rows}\n")
    products = [{"curr": "USD", "id": city, "price": price, "qty": 1} for price in (5, 7 + batch)]
    order = {"number_of_line_items": "2", "order_datetime": "1564627663", "ordered_products": products}
    orders = [order | {"customer_id": f"{who}", "customer_name": f"c{who}", "order_number": batch} for who in (0, 1)]
    land(project, f"retail-org/sales_orders/{batch}.json", *orders)


def wikipedia(project, batch):
    click = {"curr_id": "1", "curr_title": "Apache_Spark", "prev_id": "2"}
    clicks = [click | {"prev_title": f"page {n}", "n": str(n + 1)} for n in range(2 + batch)]
    land(project, "wikipedia-datasets/data-001/clickstream/raw-uncompressed-json/2015_2_clickstream.json", *clicks)


def tweets(project, batch):
    records = [{"id": f"{batch}{lang}", "geo": "x", "lang": lang, "text": "hi"} for lang in ["en", "de"][: 2 - batch]]
    land(project, f"twitter_dais2022/{batch}.json", *records)


def customer_changes(project, batch):
    person = {"address": "a", "firstname": "f", "lastname": "l", "operation_date": f"01-0{batch + 1}-2022"}
    events = [[("1", "APPEND"), ("2", "APPEND"), (None, "APPEND")], [("1", "UPDATE"), ("2", "DELETE")]][batch]
    records = [person | {"id": key, "operation": operation, "email": f"v{batch}"} for key, operation in events]
    land(project, f"customers/{batch}.json", *records)


def customer_360(project, batch):
    append(
        project,
        "retail_demo_salesforce.contact",
        f"""SELECT '{batch}' AS id, 'a' AS account_id, 'f' AS first_name, 'l' AS last_name, false AS is_deleted,
            'United States' AS mailing_country, 'Address' AS mailing_geocode_accuracy, {batch} AS _fivetran_synced""",
    )
    append(
        project,
        "mysql_azure_banking_db.transactions",
        f"""SELECT 'x' AS _fivetran_id, 'i' AS operation, '{batch}' AS customer_id, id,
            DATE '2022-01-01' AS transaction_date, DATE '2022-01-01' AS operation_date, 10 AS amount,
            'c' AS category, id AS item_count, 0 AS _fivetran_index, false AS _fivetran_deleted
            FROM range(3)""",
    )


def personalization(project, batch):
    after = f"named_struct('customer_id', id, 'datetime_updated', {batch})"
    payload = f"named_struct('after', {after}, 'op', if(id = 1 AND {batch} = 1, 'd', 'c'))"
    append(project, "customer_patterns_bronze", f"SELECT named_struct('payload', {payload}) AS json FROM range(2)")
    append(project, "checking_account_bronze", f"SELECT {after} AS json FROM range(2)")


def bikes(project, batch):
    def numbers(*names):
        return dict.fromkeys(names, 1 + batch)

    time, folder = 1_650_000_000 + batch * 3600, "DivvyBikes/api_response"
    status = numbers(*(f"num_{kind}_{state}" for kind in ("bikes", "docks") for state in ("available", "disabled")))
    status |= numbers("num_ebikes_available", "is_renting", "is_returning") | {"station_status": "active"}
    facts = dict.fromkeys(["external_id", "name", "short_name", "station_type"], f"v{batch}")
    facts |= dict.fromkeys(["has_kiosk", "eightd_has_key_dispenser", "electric_bike_surcharge_waiver"], True)
    facts |= numbers("capacity", "lat", "lon") | {"rental_methods": ["KEY"], "rental_uris": {"ios": "x"}}
    for name, station in ("station_status", status | {"last_reported": time}), ("station_information", facts):
        report = {"last_updated": time, "data": {"stations": [station | {"station_id": "s"}]}}
        land(project, f"{folder}/{name}/{batch}.json", report)
    weather = numbers("base", "visibility", "timezone", "id", "name", "cod") | {
        "dt": time,
        "weather": [{"main": "Clear", "description": "clear sky"}],
        "coord": numbers("lat", "lon"),
        "main": numbers("temp", "feels_like", "temp_min", "temp_max", "pressure", "humidity"),
        "wind": numbers("speed", "deg", "gust"),
        "clouds": numbers("all"),
        "sys": numbers("type", "id", "country", "sunrise", "sunset"),
    }
    land(project, f"{folder}/weather_info/{batch}_s.json", weather)


def tpch(project, batch):
    day, money = f"DATE '1995-03-0{batch + 1}'", "CAST({} AS DECIMAL(18,2))".format
    for table, columns in {
        "region": "id AS r_regionkey, 'r' AS r_name",
        "nation": "id AS n_nationkey, 'n' AS n_name, id AS n_regionkey",
        "customer": "id AS c_custkey, 'c' AS c_name, 'a' AS c_address, 'p' AS c_phone, id AS c_nationkey",
        "part": f"""id AS p_partkey, 'p' AS p_name, 'm' AS p_mfgr, 'b' AS p_brand, 't' AS p_type, 1 AS p_size,
            'c' AS p_container, {money(5)} AS p_retailprice""",
        "orders": f"id AS o_orderkey, id AS o_custkey, {day} AS o_orderdate",
        "lineitem": f"""id AS l_orderkey, 1 AS l_linenumber, id AS l_partkey, {money(2)} AS l_quantity,
            {money(100)} AS l_extendedprice, {money(0.5)} AS l_discount, {money(0.1)} AS l_tax, 'F' AS l_linestatus,
            'N' AS l_returnflag, {day} AS l_commitdate, {day} AS l_receiptdate, {day} AS l_shipdate""",
    }.items():
        append(project, f"samples.tpch.{table}", f"SELECT {columns} FROM range({2 * batch}, {2 * batch + 2})")


def orders(project, batch):
    append(project, "orders", "SELECT id AS order_id, if(id = 0, 'open', 'shipped') AS order_status FROM range(3)")


STATUSES = "SELECT * FROM order_status_count ORDER BY 1", [["open", 2], ["shipped", 4]]
PIPELINES = {
    "covid": Pipeline(
        ["sql/JHU COVID-19.sql"],
        covid,
        "SELECT curr_date, confirmed, fips FROM jhu_covid19_wa ORDER BY 1",
        [["2020-03-01", 10, None], ["2020-03-02", 11, "53033"]],
    ),
    "loans": Pipeline(
        ["sql/Loan Risk.sql", "sql/Loan Risk Part 3 - ML Scoring.sql"],
        loans,
        "SELECT net, emp_length, prediction FROM gtb_scoring_train_data ORDER BY 1",
        [[20.0, 10.0, 0], [21.0, 10.0, 0]],
        # Its Python notebook registers a trained model under this name.
        own_models={
            "scoring": """CREATE FUNCTION loanRiskScoring(loan STRUCT<
                term STRING, home_ownership STRING, purpose STRING,
                addr_state STRING, verification_status STRING, application_type STRING, loan_amnt DOUBLE,
                emp_length DOUBLE, annual_inc DOUBLE, dti DOUBLE, delinq_2yrs DOUBLE, revol_util DOUBLE,
                total_acc DOUBLE, credit_length_in_years DOUBLE>) RETURN if(loan.dti > 100, 1, 0)"""
        },
    ),
    "retail": Pipeline(["sql/Retail Sales.sql"], retail, "SELECT sales, quantity FROM sales_order_in_la", [[25, 4]]),
    "wikipedia": Pipeline(["sql/Wikipedia.sql"], wikipedia, "SELECT * FROM top_pages", [["Apache_Spark", 6]]),
    "twitter": Pipeline(
        ["twitter-dlt-huggingface-demo/Twitter-DataFlow.sql"],
        tweets,
        "SELECT * FROM languages ORDER BY 1",
        [["de", 1], ["en", 2]],
    ),
    "cdc": Pipeline(
        ["change-data-capture-example/notebooks/2-Retail_DLT_CDC_sql.sql"],
        customer_changes,
        "SELECT id, email FROM customer_silver",
        [["1", "v1"]],
        settings='vars = { source = "data" }',
    ),
    "customer_360": Pipeline(
        ["customer360-fivetran-dlt-demo/Customer 360.sql"],
        customer_360,
        "SELECT account_id, total_expense FROM categorized_transactions",
        [["a", 40]],
    ),
    "personalization": Pipeline(
        ["financial-services-examples/Personalization/02 - DLT APPLY CHANGES.sql"],
        personalization,
        "SELECT customer_id, datetime_updated FROM customer_patterns_silver",
        [[0, 1]],
    ),
    "bikes": Pipeline(
        ["divvy-bike-demo/dlt-sql-streaming-divvybikes.sql"],
        bikes,
        "SELECT station_id, name, capacity FROM cleaned_station_information",
        [["s", "v1", 2]],
    ),
    "kimball": Pipeline(
        [f"kimball_modelling_demo/src/{name}.sql" for name in ("1 Setup", "2 Dimensions", "3 Facts")],
        tpch,
        "SELECT reciept_month_key, sum(net_sales) FROM monthly_sales_snapshot WHERE num_parts > 0 GROUP BY 1",
        [[199503, "220.00"]],
        # As in its pipeline's settings.
        settings='catalog = "dbdemos"\nschema = "tpch_kimball"',
    ),
    **{
        f"snapshots_{pattern}": Pipeline(
            [f"apply-changes-from-snapshot-demo/src/notebooks/order_count_by_status_pattern{pattern}.sql"],
            orders,
            *STATUSES,
        )
        for pattern in (1, 2)
    },
}


@pytest.mark.parametrize("name", PIPELINES)
def test_it_runs_unchanged(name, tmp_path, checkout):
    project, pipeline = Project(tmp_path), PIPELINES[name]
    project.write("atoll.toml", f"{pipeline.settings}\n{PATHS}")
    for notebook in map(checkout("delta-live-tables-notebooks").joinpath, pipeline.notebooks):
        (tmp_path / "models" / notebook.name).write_bytes(notebook.read_bytes())
    for model, sql in pipeline.own_models.items():
        project.model(model, sql)
    for batch in range(2):
        pipeline.arrive(project, batch)
        reports = project.refresh()
        assert {model: own["reason"] for model, own in reports.items() if own["status"] in ("failed", "skipped")} == {}
        assert [model for model in reports if project.rows(f"SELECT count(*) FROM {model}") == [[0]]] == []
        project.output("verify")
    assert project.rows(pipeline.query) == pipeline.expected
