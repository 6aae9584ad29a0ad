"""Who may call the service, and what a request may name. Every file here is one that the test has made."""

import re

import pytest

from harness.project import Project
from harness.service import Service

OPEN = {"/health"}


def routes(service):
    paths = service.get("/openapi.json")["paths"]
    return [(method.upper(), re.sub("{.*}", "x", path)) for path in paths.keys() - OPEN for method in paths[path]]


def test_every_route_needs_the_token(project):
    with Service(project.root, token="s3cret") as service:
        for method, path in routes(service):
            for wrong in ("", "Bearer", "Bearer s3cre", "Bearer s3cret2", "Basic s3cret"):
                reply = service.send(method, path, headers={"Authorization": wrong})
                assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
            assert service.send(method, path, headers={"Host": "atoll.example"}).status not in (401, 403)
        assert [service.send("GET", path, headers={"Authorization": ""}).status for path in ("/health", "/")] == [
            200
        ] * 2
    assert "s3cret" not in service.log.read_text()


@pytest.mark.parametrize("flags", [["--host", "0.0.0.0"], ["--token", " "]])
def test_others_are_not_let_in_without_a_token(project, flags):
    done = project.run("serve", "--port", "0", *flags)
    assert done.returncode == 2 and "token" in done.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_a_page_of_another_origin_is_refused(service, headers):
    for method, path in routes(service):
        reply = service.send(method, path, headers=headers)
        assert reply.status == 403 and "Access-Control-Allow-Origin" not in reply.headers, path


def test_its_own_origin_is_served(service):
    for host in ("127.0.0.1", "localhost", "[::1]"):
        headers = {"Host": f"{host}:{service.port}", "Origin": f"http://{host}:{service.port}"}
        assert service.send("GET", "/api/refreshes", headers=headers).status == 200


@pytest.fixture(scope="module")
def fenced(tmp_path_factory):
    """A project with a table and files of its own, beside a folder with others."""
    root = tmp_path_factory.mktemp("fenced")
    outside, project = Project(root / "outside"), Project(root / "project")
    for table in ("secret", "listed"):
        outside.warehouse.create(table, "k INT")
    outside.write("files/a.csv", "k\n1\n")
    project.write("atoll.toml", '[tables]\nlisted = "../outside/lake/listed"\n')
    project.write("landing/a.csv", "k\n1\n")
    project.model("landed", "SELECT k FROM read_files('landing', format => 'csv')")
    project.warehouse.create("own", "k INT")
    (project.warehouse.root / "link").symlink_to(outside.warehouse.path("secret"))
    with Service(project.root) as service:
        yield service, outside


@pytest.mark.parametrize(
    "sql",
    [
        "FROM delta.`{outside}/lake/secret`",
        "FROM delta.`file://{outside}/lake/secret`",
        "FROM delta.`{outside}/lake/absent`",
        "FROM delta.`lake/../../outside/lake/secret`",
        "FROM delta.`{outside}/lake/listed/../secret`",
        "FROM delta.`lake/link`",
        "FROM link",
        "FROM read_files('{outside}/files', format => 'csv')",
        "FROM read_files('landing/../../outside/files/*.csv', format => 'csv')",
        "FROM read_files('atoll.toml', format => 'csv')",
        "FROM read_files('*.toml', format => 'csv')",
        "COPY INTO own FROM '{outside}/files' FILEFORMAT = CSV",
        "CREATE TABLE made LOCATION '{outside}/made' AS SELECT 1 AS k",
        "CREATE TABLE made LOCATION 'landing/made' AS SELECT 1 AS k",
        "CREATE MATERIALIZED VIEW made AS FROM delta.`{outside}/lake/secret`",
        "CREATE VIEW made AS FROM delta.`{outside}/lake/secret`",
        "INSERT INTO delta.`{outside}/lake/secret` VALUES (1)",
        "VACUUM delta.`{outside}/lake/secret`",
    ],
)
def test_nothing_outside_the_project_can_be_named(fenced, sql):
    service, outside = fenced
    before = sorted(outside.root.rglob("*"))
    status, answer = service.post("/api/sql", sql=sql.format(outside=outside.root))
    assert status == 400 and re.search("is outside the|cannot be part of a table's name", str(answer)), answer
    assert sorted(outside.root.rglob("*")) == before


def test_nor_in_a_query_to_rewrite_or_draw(fenced):
    service, outside = fenced
    for path in ("incremental/rewrite", "translations/translate", "visualizations/generategraphs"):
        status, answer = service.post(f"/api/{path}", query=f"FROM delta.`{outside.warehouse.path('secret')}`")
        assert status == 400 and "is outside the" in answer["error"]["message"], answer


@pytest.mark.parametrize(
    "source", ["own", "listed", "delta.`lake/own`", "read_files('landing/a.csv', format => 'csv')"]
)
def test_the_projects_own_sources_can(fenced, source):
    status, answer = fenced[0].post("/api/sql", sql=f"SELECT k FROM {source}")
    assert status == 200, answer
