import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

from harness.service import Service

SHOP = Path(__file__).parents[2] / "examples/shop"
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_query_shows_its_delta_query_and_both_plans(page, project):
    with Service(project.root) as service:
        page.goto(service.url)
        page.get_by_text("try a query").click()
        expect(page.locator("#delta-sql")).to_contain_text("prices_delta")
        page.get_by_label("Query").fill("SELECT name, price FROM inventory JOIN prices USING (id) WHERE quantity > 7")
        page.get_by_label("Changes").select_option("append")
        page.get_by_role("button", name="Rewrite").click()
        for part in ("#delta-sql", "#plan svg", "#delta-plan svg"):
            expect(page.locator(part)).to_contain_text("quantity > 7")


def test_a_mistake_is_shown_with_its_place(page, project):
    with Service(project.root) as service:
        page.goto(f"{service.url}/#query")
        page.get_by_label("Query").fill("SELECT\n  nmae FROM inventory")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text("line 2, column 3")
        expect(page.locator("#answer")).to_be_hidden()


def test_the_graph_shows_state_lag_history_and_expectations(page, project):
    shutil.copytree(SHOP / "models", project.root / "models", dirs_exist_ok=True)
    for batch, flags in (("1", []), ("2", []), ("3", ["--select", "+orders"])):
        shutil.copytree(SHOP / "batches" / batch, project.root / "landing", dirs_exist_ok=True)
        project.output("refresh", *flags)
    with Service(project.root) as service:
        page.goto(service.url)
        expect(page.locator("#graph .node", has_text="behind").first).to_be_visible()
        expect(page.locator("#models tr", has_text="materialized view").first).to_contain_text(re.compile(r"behind\d"))
        page.locator('#graph .node[data-name="orders"]').click()
        expect(page.locator("#model h2")).to_have_text("orders")
        expect(page.locator("#model .badge.refreshed")).to_have_count(3)
        tally = service.get("/api/models/orders/history")["events"][0]["expectations"][0]
        cells = [str(tally[field]) for field in ("name", "action", "passed_rows", "failed_rows")]
        expect(page.locator("#model tr", has_text=tally["name"]).locator("td")).to_have_text(cells)


def test_a_late_model_is_refreshed_by_its_button_and_shows_its_times(page, project):
    project.rows("CREATE TABLE t AS SELECT id % 7 AS g, id AS v FROM range(100000)")
    project.model(
        "daily", "CREATE MATERIALIZED VIEW daily SCHEDULE EVERY 1 DAY AS SELECT g, avg(v) a FROM t GROUP BY g"
    )
    project.model("fresh", "CREATE MATERIALIZED VIEW fresh TARGET_LAG = '1 second' AS SELECT * FROM daily")
    project.output("refresh")
    project.rows("INSERT INTO t VALUES (1, 5), (9, 5)")
    with Service(project.root) as service:
        while not service.get("/api/status")["models"][1]["lag_missed"]:
            page.wait_for_timeout(100)
        page.goto(f"{service.url}/#project/daily")
        fresh = page.locator("#models tr", has_text="fresh").last
        expect(fresh).to_contain_text(re.compile(r"late\d+ s of 1 s within 1s"))
        page.get_by_role("button", name="Refresh fresh").click()
        expect(fresh).to_contain_text("current0 s of 1 s")
        expect(page.locator("#saving")).to_contain_text("1 incremental refresh took")
        times, rows = (page.get_by_role("img", name=name) for name in ("Time of each", "Rows inserted"))
        expect(times.locator("rect")).to_have_class(["full", "incremental"])
        expect(rows.locator("title").last).to_contain_text("+2 −1")
        expect(page.locator("#profile tr", has_text="A hidden table")).to_contain_text("incremental, +2 −1")
        expect(page.locator("#profile .scan").first).to_be_visible()
        project.model("daily", "SELECT nothing FROM t")
        page.get_by_role("button", name="Refresh fresh").click()
        expect(page.locator("#refresh-error")).to_contain_text("nothing")


def test_names_and_sql_stay_text(page, project):
    columns = f"(CONSTRAINT `{MARKUP}` EXPECT (true))"
    project.model("m", f"CREATE MATERIALIZED VIEW `{MARKUP}` {columns} AS SELECT '{MARKUP}' AS s")
    project.output("refresh")
    with Service(project.root) as service:
        page.goto(service.url)
        page.locator("#graph .node").click()
        for part in ("#graph", "#models", "#model h2", "#model pre", "#tallies"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        page.get_by_role("link", name="Query").click()
        for query, part in [(f"SELECT '{MARKUP}' AS s FROM prices", "#plan"), (f"FROM `{MARKUP}`", "#query-error")]:
            page.get_by_label("Query").fill(query)
            page.keyboard.press("Control+Enter")
            expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)


def test_the_token_is_asked_for(page, project):
    project.model("one", "SELECT 1 AS n")
    with Service(project.root, token="s3cret") as service:
        page.goto(service.url)
        for token, part, words in [("wrong", "#project-error", "token"), ("s3cret", "#models", "unbuilt")]:
            page.get_by_label("needs its token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(part)).to_contain_text(words)
        expect(page.locator("#sign-in")).to_be_hidden()


def test_a_page_of_another_origin_starts_nothing(page, project):
    project.model("one", "SELECT 1 AS n")
    files = partial(SimpleHTTPRequestHandler, directory=project.root / "models")
    with Service(project.root) as service, ThreadingHTTPServer(("127.0.0.1", 0), files) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        with page.expect_response("**/api/refreshes") as refused:
            page.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", f"{service.url}/api/refreshes"
            )
        assert refused.value.status == 403 and service.get("/api/refreshes") == {"refreshes": []}
        other.shutdown()
