"""Long streams in time order, as tables of rolling features with each label given at once."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pandas as pd
from harness import STREAMS, pipeline, table, write_config
from workload import Array

ROWS = 500_000
LISTED = [{"type": "linear"}, {"type": "gaussian", "features": 512}, {"type": "matern", "nu": 0.5, "features": 512}]
JOBS: dict[str, dict[str, Any]] = {
    "auto": {},
    "listed": {"kernels": LISTED},
    "listed, no forgetting": {"kernels": LISTED, "mkl": {"half_life": "none"}},
    "listed, λ set": {"kernels": LISTED, "mkl": {"lambda": 1e-4}},
    "listed, both set": {"kernels": LISTED, "mkl": {"lambda": 1e-4, "half_life": 20000}},
}


def make_table(name: str, rows: int) -> Path:
    """Write a stream's first rows, with the peer's features."""
    path = harness.scratch() / f"{name}.arrow"
    subprocess.run(
        [sys.executable, STREAMS / "peer.py", "table", STREAMS / f"{name}.parquet", path, str(rows)], check=True
    )
    return path


def constant_loss(labels: Array) -> float:
    """Return the log loss of the constant that is best for the labels."""
    p = float(labels.mean())
    return float(-p * np.log(p) - (1 - p) * np.log(1 - p))


def measure(path: Path, job: dict[str, Any]) -> tuple[object, ...]:
    """Return a row of the table below."""
    out = harness.scratch() / "scores.csv"
    run = pipeline("fit", path, "-c", write_config("stream", {"data": {"label": "label"}} | job), "--scores", out)
    scores = pd.read_csv(out, skip_blank_lines=False)["score"].to_numpy()
    labels = pd.read_feather(path)["label"].to_numpy(float)
    half = len(labels) // 2
    losses = np.logaddexp(0, (1 - 2 * labels[half:]) * scores[half:])
    tenths = zip(np.array_split(losses, 10), np.array_split(labels[half:], 10), strict=True)
    worst = max(float(loss.mean()) / constant_loss(y) for loss, y in tenths)
    largest, bases = round(np.nanmax(np.abs(scores))), run.log.count("a basis is built")
    speed = len(labels) / run.cpu
    return float(losses.mean()), constant_loss(labels[half:]), worst, largest, bases, speed, round(run.megabytes)


def tables() -> None:
    """Each stream under each config, and with its columns reversed."""

    def rows() -> Iterator[tuple[object, ...]]:
        for name in ("flights", "fraud"):
            path = make_table(name, ROWS)
            yield from ((name, title, *measure(path, job)) for title, job in JOBS.items())
            pd.read_feather(path).iloc[:, ::-1].to_feather(path)
            yield name, "auto, columns reversed", *measure(path, {})

    header = ["stream", "config", "log loss", "a constant's", "worst tenth, over its constant's", "largest score"]
    table(f"The second half of {ROWS:,} rows", [*header, "bases", "rows per CPU-second", "MB"], rows())


def building() -> None:
    """The share of the time that goes into bases. On one core, each is waited for."""

    def row(name: str) -> tuple[object, ...]:
        run = pipeline("fit", make_table(name, 1_000_000), "--label", "label", cores=1)
        return name, run.log.count("a basis is built"), run.building / run.seconds

    table("A million rows under auto", ["stream", "bases", "share of the time"], map(row, ("flights", "fraud")))


if __name__ == "__main__":
    harness.main(__doc__, tables, building)
