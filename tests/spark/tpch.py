"""TPC-H at scale 0.01. The query templates are those that the `tpchgen` crate ships."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.dialects import SOURCES, Query

#: For each query, values that give it rows at this scale.
PARAMETERS = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "CANADA|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.01",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#13|JUMBO PKG",
    "280",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
]
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def queries() -> list[Query]:
    """Each query in each dialect."""
    metadata = subprocess.run(["cargo", "metadata", "--format-version", "1"], capture_output=True, check=True).stdout
    (crate,) = (package for package in json.loads(metadata)["packages"] if package["name"] == "tpchgen")
    source = (Path(crate["manifest_path"]).parent / "src/q_and_a/queries.rs").read_text()
    templates = re.findall(r'pub const Q\d+: &str = r#"(.*?)"#', source, flags=re.DOTALL)
    found = []
    for number, (template, values) in enumerate(zip(templates, PARAMETERS, strict=True), 1):
        for place, value in reversed(list(enumerate(values.split("|"), 1))):
            template = template.replace(f":{place}", value)
        sql, *rest = template.replace(":s", "").replace("day (3)", "day").split(";")
        if view := re.match(r"\s*create view (.*?) as\s(.*)", sql, flags=re.DOTALL):
            sql = f"with {view[1]} as ({view[2]}) {rest[0]}"
        sql += f" limit {LIMITS[number]}" if number in LIMITS else ""
        found += [Query(f"TPC-H {number}", dialect, sql) for dialect in SOURCES]
    return found


def tables(folder: Path) -> dict[str, pa.Table]:
    """The rows that Trino's own connector generates too."""
    generator = Path(sys.executable).with_name("tpcgen-cli")
    subprocess.run(
        [generator, "tpch", "parquet", "-s", "0.01", "--output-dir", folder], check=True, capture_output=True
    )
    return {path.stem: pq.read_table(path) for path in sorted(folder.glob("*.parquet"))}
