"""Writes the Iceberg table that the tests of crates/lake read, with the rows that Spark saw in each snapshot.

Run it with the Python of the environment that `run` makes.
"""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import spark

FIXTURE = Path(__file__).parents[2] / "crates/lake/tests/iceberg"


def metadata_file(table: Path) -> Path:
    return table / "metadata" / f"v{(table / 'metadata/version-hint.text').read_text().strip()}.metadata.json"


def main() -> None:
    steps = spark.recording("iceberg_evolving")
    shutil.rmtree(FIXTURE, ignore_errors=True)
    shutil.copytree(steps[-1] / "table", FIXTURE, ignore=shutil.ignore_patterns("*.metadata.json", "version-hint.text"))
    shutil.copy(metadata_file(steps[-1] / "table"), FIXTURE / "metadata")
    snapshots = {}
    for step in steps:
        snapshot = json.loads(metadata_file(step / "table").read_text()).get("current-snapshot-id") or -1
        rows = pq.read_table(step / "rows.parquet").to_pylist()
        snapshots[snapshot] = " ".join(sorted(f"{row['id']}|{row['v']}" for row in rows))
    (FIXTURE / "snapshots.txt").write_text("".join(f"{key} {rows}".strip() + "\n" for key, rows in snapshots.items()))


if __name__ == "__main__":
    main()
