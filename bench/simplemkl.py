"""Run the SimpleMKL protocol with both solvers and print a Markdown table.

Each data set gets ten Gaussian and three polynomial kernels on all columns and
on each column alone. Both solvers minimise the hinge loss at lambda = 0.01 to a
duality gap of 0.01, on the same random splits with 70% of the rows for training.
"""

import csv
import random
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import pipeline, scratch

SETS = ("sonar", "ionosphere", "pima", "liver", "wpbc")
LEAKS = {"wpbc": "time"}  # columns that give the label away
BANDWIDTHS = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)
DEGREES = (1, 2, 3)
LAMBDA = 0.01
GAP = 0.01
TRAINING_SHARE = 0.7
SPLITS = 20
SOLVERS = {"stochastic": (), "exact": ("--exact",)}


@dataclass(frozen=True)
class Result:
    """One solver's outcome on one split."""

    accuracy: float  # in percent
    kept: int
    seconds: float


def kernels(columns: list[str]) -> list[dict[str, object]]:
    """Return the protocol's bank of kernels."""
    bank: list[dict[str, object]] = []
    for group in (columns, *([column] for column in columns)):
        bank += [{"type": "gaussian", "columns": group, "bandwidth": b} for b in BANDWIDTHS]
        bank += [{"type": "polynomial", "columns": group, "degree": d} for d in DEGREES]
    return bank


def write_csv(path: Path, rows: list[list[str]]) -> None:
    """Write rows, of which the first is the header."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def measure(config: Path, flags: tuple[str, ...]) -> Result:
    """Fit the current split, and test on its other rows."""
    train, test, model = (scratch() / name for name in ("train.csv", "test.csv", "simple.model"))
    run = pipeline("fit", train, "-c", config, "--gap", GAP, "--test", test, "-o", model, *flags)
    kept = sum(eta > 0 for eta in harness.inspect("--model", model)["eta"].values())
    return Result(100 * (1 - run.test_metric("error")), kept, run.seconds)


def compare(name: str) -> Iterator[tuple[object, ...]]:
    """Yield a data set's line for each solver."""
    with (harness.DATA / f"{name}.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    columns = [column for column in header[:-1] if column != LEAKS.get(name)]
    bank = kernels(columns)
    settings = {
        "data": {"label": header[-1], "features": columns},
        "mkl": {"loss": "hinge", "lambda": LAMBDA, "half_life": "none"},
        "kernels": bank,
    }
    config = harness.write_config(name, settings)
    results: dict[str, list[Result]] = {solver: [] for solver in SOLVERS}
    for split in range(SPLITS):
        shuffled = random.Random(split).sample(rows, len(rows))
        cut = int(TRAINING_SHARE * len(rows))
        write_csv(scratch() / "train.csv", [header, *shuffled[:cut]])
        write_csv(scratch() / "test.csv", [header, *shuffled[cut:]])
        for solver, flags in SOLVERS.items():
            results[solver].append(measure(config, flags))
    for solver, found in results.items():
        accuracy, kept = summary([r.accuracy for r in found]), summary([r.kept for r in found])
        yield name, len(bank), solver, accuracy, kept, round(statistics.fmean(r.seconds for r in found), 2)


def summary(values: list[float]) -> str:
    """Return the mean and the deviation over the splits."""
    return f"{statistics.fmean(values):.1f} ± {statistics.pstdev(values):.1f}"


def protocol() -> None:
    """On every set."""
    header = ["set", "kernels", "solver", "accuracy in percent", "kernels kept", "seconds a fit"]
    harness.table("SimpleMKL", header, (row for name in SETS for row in compare(name)))


if __name__ == "__main__":
    harness.main(__doc__, protocol)
