"""Speed and memory on the reference workload, beside scikit-learn and Vowpal Wabbit."""

import functools
import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cluster
import harness
import numpy as np
import peers
import workload
from harness import Run, go_benchmark, pipeline, table, write_config
from sklearn.linear_model import SGDRegressor
from threadpoolctl import threadpool_limits
from workload import ROWS, reference_config, reference_rows, reference_tables, reference_test, rmse

PEER_ROWS = 400_000
REPEATS = 3
TURNS = 30  # of two builds, whose difference is less than that between two runs


def median(runs: Iterator[Run], key: str) -> Run:
    """Return the run in the middle."""
    ordered = sorted(runs, key=lambda run: getattr(run, key))
    return ordered[len(ordered) // 2]


@functools.cache
def reference_file(rows: int) -> Path:
    """Return an Arrow file with so many rows of the workload."""
    return workload.write_arrow(f"reference-{rows}", *reference_tables(rows))


@functools.cache
def reference_topic(rows: int) -> str:
    """Return a topic with so many rows of the workload."""
    topic = cluster.new_topic()
    cluster.send(topic, reference_tables(rows))
    return topic


@functools.cache
def scikit_learn() -> tuple[float, float, float]:
    """Return its rows per CPU-second in training and in scoring, and its test RMSE.

    One thread is its most efficient. Three step sizes share the features; the best
    on the test rows counts, and only its own time.
    """
    (x, y), (test_x, test_y) = reference_rows(PEER_ROWS), reference_test()
    with threadpool_limits(1):
        start = time.process_time()
        features = peers.reference_features(x)
        learners = [
            SGDRegressor(alpha=workload.LAMBDA, learning_rate="constant", eta0=e, random_state=0)
            for e in (0.01, 0.03, 0.1)
        ]
        own = [0.0] * len(learners)
        for rows in peers.chunks(PEER_ROWS):
            phi = features(x[rows])
            for i, learner in enumerate(learners):
                before = time.process_time()
                learner.partial_fit(phi, y[rows])
                own[i] += time.process_time() - before
        shared = time.process_time() - start - sum(own)
        results = []
        for learner, seconds in zip(learners, own, strict=True):
            start = time.process_time()
            predicted = np.concatenate([learner.predict(features(test_x[r])) for r in peers.chunks(len(test_x))])
            scoring = len(test_x) / (time.process_time() - start)
            results.append((PEER_ROWS / (shared + seconds), scoring, rmse(predicted, test_y)))
    return min(results, key=lambda result: result[2])


def vowpal_wabbit(options: str) -> tuple[float, float]:
    """Return its rows per CPU-second through its own file reader and cache, and its test RMSE."""
    (x, y), (test_x, test_y) = reference_rows(PEER_ROWS), reference_test()
    text, cache = harness.scratch() / "reference.vw", harness.scratch() / "reference.cache"
    if not text.exists():
        text.write_text("".join(f"{label} {line}\n" for label, line in zip(y, peers.vw_lines(x), strict=True)))
        peers.vw(f"-d {text} --cache_file {cache}").finish()
    start = time.process_time()
    learner = peers.vw(f"{options} -d {text} --cache_file {cache}")
    speed = PEER_ROWS / (time.process_time() - start)
    if learner.get_weighted_examples() != PEER_ROWS:
        raise RuntimeError("Vowpal Wabbit did not read the whole file")
    return speed, rmse(np.array([learner.predict(line) for line in peers.vw_lines(test_x)]), test_y)


def test_error(config: Path) -> float:
    """Return the test RMSE of a job's live model."""
    x, y = reference_test()
    lines = pipeline("predict", workload.write_arrow("test", workload.to_table(x, y)), "-c", config).output
    return rmse(np.array([float(line.split(",")[0]) for line in lines.splitlines()[1:]]), y)


def reference() -> None:
    """From topic to topic, with checkpoints and publishing on."""
    jobs = [cluster.job(reference_topic(ROWS), reference_config()) for _ in range(REPEATS)]
    ours = ROWS / median((pipeline("run", "-c", job, "--until-end") for job in jobs), "cpu").cpu
    peer, _, peer_error = scikit_learn()
    rows = [("etastream, topic to topic", ours, test_error(jobs[0])), ("scikit-learn, from memory", peer, peer_error)]
    rows += [(f"Vowpal Wabbit, {name}", *vowpal_wabbit(peers.VW_MODELS[name])) for name in ("linear", "-q ::")]
    header = ["learner", "rows per CPU-second", "times scikit-learn", "test RMSE"]
    table("Reference workload", header, [(name, speed, speed / peer, error) for name, speed, error in rows])
    # Per row: distances to 256 landmarks, 512 projections, two scores and one gradient.
    flops = 3 * 16 * 256 + 2 * 16 * 512 + 2 * 3 * 2048
    peak = go_benchmark("./internal/num/simd", "PeakFMA", "GFLOP/s")
    print(
        f"\nLinear algebra: {flops * ours / 1e9:.0f} GFLOP/s, {flops * ours / 1e9 / peak:.0%} of the peak of {peak:.0f}"
    )


def release() -> None:
    """From topic to topic, in turns with the last release."""
    programs = harness.binary(), harness.released_binary()

    def run(program: str) -> Run:
        job = cluster.job(reference_topic(ROWS), reference_config())
        return pipeline("run", "-c", job, "--until-end", program=program)

    def turn(number: int) -> tuple[float, float]:
        order = programs if number % 2 else programs[::-1]  # so that neither always comes first
        runs = {program: run(program) for program in order}
        ours, released = (runs[program] for program in programs)
        return released.cpu / ours.cpu, released.seconds / ours.seconds

    quartiles = np.quantile([turn(number) for number in range(TURNS)], (0.25, 0.5, 0.75), axis=0)
    rows = [("rows per CPU-second", *quartiles[:, 0]), ("rows per second", *quartiles[:, 1])]
    table(f"Over the last release, in {TURNS} turns", ["", "first quartile", "median", "third quartile"], rows)


def cores() -> None:
    """On one core and on two, from a file."""
    config = write_config("reference", reference_config())

    def rows(n: int, repeats: int) -> Iterator[tuple[object, ...]]:
        # In turns, so that a machine whose speed varies treats both alike.
        turns = [[pipeline("fit", reference_file(n), "-c", config, cores=c) for c in (1, 2)] for _ in range(repeats)]
        for name, pick in (("median", statistics.median), ("fastest", min)):
            one, two = (pick([turn[i].seconds for turn in turns]) for i in (0, 1))
            yield n, f"{name} of {repeats}", n / one, n / two, one / two

    header = ["rows", "run", "one core", "two cores", "speed-up"]
    table("Rows per second", header, itertools.chain(rows(ROWS, 7), rows(4 * ROWS, 3)))


def memory() -> None:
    """At the workload's length and at ten times that."""
    jobs = {rows: cluster.job(reference_topic(rows), reference_config()) for rows in (ROWS, 10 * ROWS)}
    runs = {rows: pipeline("run", "-c", job, "--until-end") for rows, job in jobs.items()}
    rows = [(n, run.megabytes, n / run.cpu) for n, run in runs.items()]
    table("Memory", ["rows", "peak MB", "rows per CPU-second"], rows)


def steady(config: Path, short: int, long: int) -> tuple[float, float]:
    """Return the wall and CPU seconds that each further row costs."""
    first, second = (pipeline("fit", reference_file(rows), "-c", config) for rows in (short, long))
    return (second.seconds - first.seconds) / (long - short), (second.cpu - first.cpu) / (long - short)


def features() -> None:
    """As the number of features grows."""
    configs = {8 * m: write_config(f"wide-{m}", reference_config(m)) for m in (256, 1024, 2560)}
    # A wide basis takes long to build, so it takes many rows to drown that time's noise.
    costs = {d: 1e9 * steady(config, 1_000_000, 4 * ROWS)[1] for d, config in configs.items()}
    table("Features", ["features", "CPU ns per row", "per feature"], [(d, ns, ns / d) for d, ns in costs.items()])


def auto() -> None:
    """With nothing set but the label."""
    wall, cpu = steady(write_config("auto", {"data": {"label": "y"}}), 500_000, ROWS)
    table("Everything on auto, in steady state", ["rows per second", "rows per CPU-second"], [(1 / wall, 1 / cpu)])


def idle() -> None:
    """With a kernel on each column, of which the penalty leaves few active."""
    kernels = [{"type": "gaussian", "columns": [f"x{j}"], "approx": "rff"} for j in range(workload.COLUMNS)]

    def row(listed: list[Any], norm: object) -> tuple[object, ...]:
        settings = {"lambda": 0.01, "half_life": "none", "norm": norm}
        config = write_config("idle", {"data": {"label": "y"}, "kernels": listed, "mkl": settings})
        model = harness.scratch() / "idle.model"
        pipeline("fit", reference_file(1_000_000), "-c", config, "-o", model)
        active = sum(eta > 0 for eta in harness.inspect("--model", model)["eta"].values())
        return len(listed), active, 1e9 * steady(config, ROWS, 4 * ROWS)[1]

    # The last job reads the same columns, through a kernel that costs next to nothing.
    jobs: list[tuple[list[Any], object]] = [(kernels, "inf"), (kernels, 1), ([kernels[0], {"type": "linear"}], 1)]
    table("Kernels at η = 0", ["kernels", "active", "CPU ns per row"], (row(*job) for job in jobs))


def scoring() -> None:
    """Package model on one core."""
    ours, peer = go_benchmark("./model", "PredictBatch", "rows/s"), scikit_learn()[1]
    rows = [("etastream", ours, ours / peer), ("scikit-learn", peer, 1.0)]
    table("Batch scoring", ["scorer", "rows per CPU-second", "times scikit-learn"], rows)


if __name__ == "__main__":
    harness.main(__doc__, reference, release, cores, memory, features, auto, idle, scoring)
