"""SIGKILL at any instant of a pipeline's refresh loses no row and repeats none."""

import random
import subprocess
import time

from harness.project import binary

MODELS = """
CREATE STREAMING TABLE landed AS SELECT * FROM STREAM read_files('landing', format => 'csv');
CREATE STREAMING TABLE copied AS SELECT id, seq FROM STREAM(landed);
CREATE STREAMING TABLE latest;
APPLY CHANGES INTO latest FROM STREAM(copied) KEYS (id) SEQUENCE BY seq;
CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n, sum(seq) AS seqs FROM latest;
"""
ROUNDS = 25
KEYS = 7


def test_killed_refreshes_take_each_file_once(project):
    project.model("pipeline", MODELS)
    chance, whole = random.Random(1), 0.0
    for seq in range(ROUNDS):
        project.write(f"landing/{seq}.csv", f"id,seq\n{seq % KEYS},{seq}\n")
        start = time.monotonic()
        with subprocess.Popen([binary(), "refresh"], cwd=project.root, stdout=subprocess.DEVNULL) as refresh:
            # One round shows how long a refresh takes, so that the kills fall within those of the others.
            if seq == 0:
                assert refresh.wait() == 0
                whole = time.monotonic() - start
            time.sleep(chance.random() * whole * bool(seq))
            refresh.kill()
    project.output("refresh")
    for table in ("landed", "copied"):
        assert sorted(project.warehouse.read(table)["seq"].to_pylist()) == list(range(ROUNDS))
    assert project.warehouse.read("total").to_pylist() == [{"n": KEYS, "seqs": sum(range(ROUNDS - KEYS, ROUNDS))}]
    project.output("verify")
