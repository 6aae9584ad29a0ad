#!/usr/bin/env python3
"""Moves one leaf of a tree, and times the refresh of a recursive query beside its recompute."""

import statistics

from common import arguments, scratch

MODEL = """
WITH RECURSIVE tree(id, depth, path) AS (
  SELECT id, 0, CAST(id AS STRING) FROM nodes WHERE parent IS NULL
  UNION ALL SELECT n.id, t.depth + 1, t.path || '/' || n.id FROM nodes n JOIN tree t ON n.parent = t.id)
SELECT * FROM tree
"""
REPEATS = 7


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000, help="in the tree")
    parser.add_argument("--children", type=int, default=4, help="of each node")
    options = parser.parse_args()
    print(f"{'deletion vectors':20}{'recompute':>10}{'one leaf':>10}")
    for vectors in ("true", "false"):
        with scratch() as project:
            project.write("atoll.toml", f"deletion_vectors = {vectors}")
            project.write("models/tree.sql", MODEL)
            nodes = (
                f"SELECT id, if(id = 0, NULL, (id - 1) DIV {options.children}) AS parent FROM range({options.nodes})"
            )
            properties = f"TBLPROPERTIES ('delta.enableDeletionVectors' = '{vectors}')"
            project.run("sql", f"CREATE TABLE nodes {properties} AS {nodes}")
            full = min(project.refresh("--strategy", "full").seconds for _ in range(3))
            moves = []
            for leaf in range(options.nodes - REPEATS, options.nodes):
                project.run("sql", f"UPDATE nodes SET parent = parent DIV 3 WHERE id = {leaf}")
                moves.append(project.refresh())
                assert moves[-1].models[0]["strategy"] == "incremental", moves[-1].output
            project.run("verify")
            moved = statistics.median(run.seconds for run in moves)
            print(f"{vectors:20}{full:9.3f}s{moved:9.3f}s {full / moved:6.1f} times", flush=True)


if __name__ == "__main__":
    main()
