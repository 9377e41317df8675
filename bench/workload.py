"""The reference workload, and the public data sets."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from harness import DATA, scratch
from numpy.typing import NDArray

Array = NDArray[Any]

COLUMNS = 16
NOISE = 0.1
BANDWIDTHS = (3, 4, 6, 8)
LAMBDA = 1e-5
MESSAGE_ROWS = 1024
ROWS = 4_000_000


def reference_config(features: int = 256) -> dict[str, Any]:
    """Return the workload's config, with so many features for each of its eight kernels."""
    kernels = [
        {"name": f"{approx}{bandwidth}", "type": "gaussian", "bandwidth": bandwidth, "approx": approx}
        | {"features": features}
        for approx in ("nystrom", "rff")
        for bandwidth in BANDWIDTHS
    ]
    return {"data": {"label": "y"}, "kernels": kernels, "mkl": {"lambda": LAMBDA, "half_life": "none"}}


def reference_rows(n: int, seed: int = 0) -> tuple[Array, Array]:
    """Return float32 rows with y = sin(x0) + x1·x2 + noise."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((n, COLUMNS), dtype=np.float32)
    return x, (np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + NOISE * random.standard_normal(n)).astype(np.float32)


def to_table(x: Array, y: Array) -> Any:
    """Return rows as an Arrow table with the columns x0, x1, ... and y."""
    return pa.table({f"x{j}": np.ascontiguousarray(x[:, j]) for j in range(x.shape[1])} | {"y": y})


def reference_tables(n: int) -> Iterator[Any]:
    """Yield n rows of the workload, a bounded number at a time."""
    step = 1000 * MESSAGE_ROWS
    for seed, start in enumerate(range(0, n, step)):
        yield to_table(*reference_rows(min(step, n - start), seed))


def write_arrow(name: str, *tables: Any) -> Path:
    """Write tables as one Arrow stream."""
    path = scratch() / f"{name}.arrows"
    with pa.ipc.new_stream(str(path), tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table, max_chunksize=MESSAGE_ROWS)
    return path


def reference_test() -> tuple[Array, Array]:
    """Return rows that no training stream holds."""
    return reference_rows(50_000, seed=10**6)


def rmse(predicted: Array, actual: Array) -> float:
    """Return the root mean squared error."""
    return math.sqrt(float(np.mean((predicted - actual) ** 2)))


def split(name: str) -> tuple[Path, Path, str]:
    """Return files with a public set's first 80% of rows and with the rest, and its label."""
    header, *rows = (DATA / f"{name}.csv").read_bytes().splitlines(keepends=True)
    cut = len(rows) * 4 // 5
    train, test = scratch() / f"{name}-train.csv", scratch() / f"{name}-test.csv"
    train.write_bytes(b"".join([header, *rows[:cut]]))
    test.write_bytes(b"".join([header, *rows[cut:]]))
    return train, test, header.decode().strip().split(",")[-1]
