#!/usr/bin/env python3
"""Times `atoll run` on 60 jobs of uneven length in three layers, and `atoll validate` on ever larger graphs."""

import json
import random
from statistics import median

from common import Project, arguments, scratch

LAYERS = ["bronze", "silver", "gold"]
WIDTH = 20

Graph = dict[str, list[str]]


def declare(project: Project, graph: Graph, seconds: dict[str, float]) -> None:
    project.write("atoll.toml", "".join(f'[jobs.{job}]\ncommand = "sleep {seconds.get(job, 0)}"\n' for job in graph))
    project.write("workflow.dag", "".join(f"{job} <- {' '.join(above)}\n" for job, above in graph.items()))


def critical_path(graph: Graph, seconds: dict[str, float]) -> float:
    ends: dict[str, float] = {}
    for job, above in graph.items():
        ends[job] = seconds[job] + max((ends[parent] for parent in above), default=0)
    return max(ends.values())


def schedules(chance: random.Random, at_once: list[int]) -> None:
    layers = [[f"{layer}_{n}" for n in range(WIDTH)] for layer in LAYERS]
    layered = {job: above for above, layer in zip([[], *layers], layers, strict=False) for job in layer}
    declared = {job: chance.sample(above, min(len(above), chance.randint(1, 3))) for job, above in layered.items()}
    seconds = {job: round(min(chance.lognormvariate(-0.7, 1), 8), 2) for job in layered}
    floor = critical_path(declared, seconds)
    print(f"{len(seconds)} jobs, {sum(seconds.values()):.1f}s in all; the critical path is {floor:.2f}s")
    for label, graph in (("by dependencies", declared), ("layer by layer", layered)):
        with scratch() as project:
            declare(project, graph, seconds)
            # The first run learns each job's length, which matters once there are more ready jobs than places.
            for jobs in at_once:
                run = project.run("run", "--json", "--jobs", str(jobs))
                assert len(json.loads(run.output)["nodes"]) == len(graph)
                print(f"{label}, --jobs {jobs}: {run.seconds:.2f}s, {run.seconds / floor:.3f} times the critical path")


def validation(chance: random.Random) -> None:
    for size in (2500, 5000, 10000, 20000, 40000):
        graph = {f"j{n}": [f"j{m}" for m in {n - 1, chance.randrange(n)}] if n else [] for n in range(size)}
        with scratch() as project:
            declare(project, graph, {})
            seconds = median(project.run("validate").seconds for _ in range(5))
            print(f"validate, {size:6,} nodes: {seconds:.3f}s, {seconds / size * 1e6:.1f} µs a node")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the graph and the lengths")
    parser.add_argument("--jobs", type=int, nargs="+", default=[20, 8], help="how many jobs run at once, in turn")
    options = parser.parse_args()
    schedules(random.Random(options.seed), options.jobs)
    validation(random.Random(options.seed))


if __name__ == "__main__":
    main()
