"""Unity Catalog's server, which is an Iceberg REST catalog too, and its connector for Spark."""

import contextlib
import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyspark
import servers
import spark

POM = Path(__file__).with_name("pom.xml")
CATALOG = "prod"


class Unity:
    def __init__(self, port: int):
        self.port, self.uri = port, f"http://127.0.0.1:{port}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        url, headers = f"{self.uri}/api/2.1/unity-catalog/{path}", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, content, headers, method=method)) as answer:
            return json.load(answer)

    def tables(self, schema: str) -> list[str]:
        listed = self.call("GET", f"tables?catalog_name={CATALOG}&schema_name={schema}")["tables"]
        return sorted(table["name"] for table in listed)

    def is_up(self) -> bool:
        with contextlib.suppress(OSError):
            return "catalogs" in self.call("GET", "catalogs")
        return False


@contextlib.contextmanager
def server(folder: Path) -> Iterator[Unity]:
    jars = spark.cached("unity-jars", POM.read_text())
    if not jars.exists():
        copy = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}.partial"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "-f", POM, *copy], check=True)
        jars.with_suffix(".partial").rename(jars)
    # With a session token it lends this key as it is, and asks no one for another.
    lent = {"bucketPath": "s3://theirs", "region": "us-east-1", "accessKey": "theirs-key", "secretKey": "theirs-secret"}
    lent["sessionToken"] = "lent-token"
    files = {
        "server": {"server.authorization": "disable", "storage-root.tables": (folder / "managed").as_uri()}
        | {"server.external-local-roots": folder.parent.as_uri()}
        | {f"s3.{name}.0": value for name, value in lent.items()},
        "hibernate": {
            "hibernate.connection.driver_class": "org.h2.Driver",
            "hibernate.connection.url": "jdbc:h2:mem:unity;DB_CLOSE_DELAY=-1",
            "hibernate.hbm2ddl.auto": "update",
        },
    }
    (folder / "etc/conf").mkdir(parents=True)
    for name, settings in files.items():
        (folder / f"etc/conf/{name}.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    unity = Unity(*servers.free_ports(1))
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", "io.unitycatalog.server.UnityCatalogServer"]
    alone = os.environ | {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    with servers.running([*command, "--port", str(unity.port)], unity.is_up, cwd=folder, env=alone):
        unity.call("POST", "catalogs", {"name": CATALOG})
        yield unity


def connector() -> Path:
    """The folder of its classes. Spark brings the compiler."""
    source = Path(os.environ["UNITY_CHECKOUT"], "connectors/spark/src/main")
    files = sorted(f for part in ("java", "scala", "scala-shims/spark-4.0-4.1") for f in (source / part).rglob("*.*a"))
    assert files, f"{source} is missing"
    classes = spark.cached("unity-connector", [file.read_text() for file in files])
    if not classes.exists():
        partial = classes.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join([f"{Path(pyspark.__file__).parent}/jars/*", f"{spark.jars()}/*", str(partial)])
        subprocess.run(["java", "-cp", path, "scala.tools.nsc.Main", "-usejavacp", "-d", partial, *files], check=True)
        java = [file for file in files if file.suffix == ".java"]
        subprocess.run(["javac", "-proc:none", "-cp", path, "-d", partial, *java], check=True)
        partial.rename(classes)
    return classes
