"""A project's or a statement's time zone. fixtures/spark/zones.cases holds the functions against Spark."""

import pytest

HOUR = "SELECT hour(TIMESTAMP '2024-07-01 12:00:00Z')"


@pytest.fixture
def events(project):
    times = ["2024-03-09 22:30:00Z", "2024-03-09 23:30:00Z", "2024-03-10 23:30:00Z"]
    project.output(
        "sql", f"CREATE TABLE events AS SELECT timestamp(explode) AS t FROM explode(array{(*times,)}) e(explode)"
    )
    return project


@pytest.mark.parametrize(
    ("settings", "statement", "hour"),
    [
        ("", "", 12),
        ('time_zone = "Europe/Berlin"', "", 14),
        ('[spark]\nspark.sql.session.timeZone = "Asia/Tokyo"', "", 21),
        ("", "SET TIME ZONE '-03:00';", 9),
        ("", "SET spark.sql.session.timeZone = America/Los_Angeles;", 5),
        ('time_zone = "Europe/Berlin"', "SET TIME ZONE 'UTC';", 12),
        ('time_zone = "Europe/Berlin"', "SET TIME ZONE 'UTC'; SET TIME ZONE LOCAL;", 14),
    ],
)
def test_each_way_of_setting_it(project, settings, statement, hour):
    project.write("atoll.toml", settings)
    assert project.rows(f"{statement} {HOUR}") == [[hour]]


def test_an_unknown_zone_is_named_with_its_place(project):
    assert "Mars/Olympus" in project.refusal("sql", "SET TIME ZONE 'Mars/Olympus'")
    project.write("atoll.toml", '\ntime_zone = "Mars/Olympus"')
    message = project.refusal("validate")
    assert "Mars/Olympus" in message and "atoll.toml:2" in message


def test_a_change_of_zone_rebuilds_just_what_depends_on_it(events):
    events.model("days", "SELECT to_date(t) AS day, count(*) AS n FROM events GROUP BY 1")
    events.model("latest", "SELECT max(t) AS t FROM events WHERE t > TIMESTAMP '2024-01-01 00:00:00Z'")
    events.model("fixed", "SET TIME ZONE 'Asia/Tokyo'; CREATE MATERIALIZED VIEW fixed AS SELECT hour(t) h FROM events")
    events.output("refresh")
    events.write("atoll.toml", 'time_zone = "Europe/Berlin"')
    assert {name for name, report in events.refresh().items() if report["status"] != "unchanged"} == {"days"}
    assert events.rows("FROM days ORDER BY day") == [["2024-03-09", 1], ["2024-03-10", 1], ["2024-03-11", 1]]
    events.output("verify")


def test_current_date_moves_at_local_midnight(events):
    events.write("atoll.toml", 'time_zone = "Europe/Berlin"')
    events.model("today", "SELECT count(*) AS n FROM events WHERE t >= current_date")
    outcomes = []
    for now in ["09T12:00:00", "09T22:59:59", "09T23:00:00", "10T00:00:00", "10T23:00:00"]:
        report = events.refresh("--now", f"2024-03-{now}Z", "--strategy", "incremental")["today"]
        outcomes.append(
            (report["strategy"] if report["status"] == "refreshed" else None, *events.rows("FROM today")[0])
        )
    assert outcomes == [("full", 3), (None, 3), ("incremental", 2), (None, 2), ("incremental", 1)]


def test_a_time_in_a_file_is_local_unless_it_has_an_offset(project):
    project.write("landing/a.csv", "t\n2024-07-01 12:00:00\n2024-07-01T12:00:00Z\n")
    project.model("hours", "SELECT unix_seconds(t) % 86400 DIV 3600 AS h FROM read_files('landing')")
    for zone, hours in [("UTC", [[12], [12]]), ("Europe/Berlin", [[10], [12]])]:
        project.write("atoll.toml", f'time_zone = "{zone}"')
        project.output("refresh")
        assert project.rows("FROM hours ORDER BY h") == hours
        project.output("verify")
