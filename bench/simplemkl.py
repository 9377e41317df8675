"""Run the SimpleMKL protocol with both solvers and print a Markdown table.

Each data set gets ten Gaussian and three polynomial kernels on all columns and
on each column alone. Both solvers minimise the hinge loss at lambda = 0.01 to a
duality gap of 0.01, on the same random splits with 70% of the rows for training.
The exit status is 1 if their mean accuracies differ by more than a point.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SETS = ("sonar", "ionosphere", "pima", "liver", "wpbc")
LEAKS = {"wpbc": "time"}  # columns that give the label away
BANDWIDTHS = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)
DEGREES = (1, 2, 3)
LAMBDA = 0.01
GAP = 0.01
TRAINING_SHARE = 0.7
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


def run(*command: str | Path) -> str:
    """Return a command's output, or stop with its error."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def measure(pipeline: Path, work: Path, flags: tuple[str, ...], truth: list[str]) -> Result:
    """Fit the split in the working directory, and test on its other rows."""
    model = work / "model"
    fit = ("fit", work / "train.csv", "-c", work / "job.yaml", "--gap", str(GAP), "-o", model)
    start = time.perf_counter()
    run(pipeline, *fit, *flags)
    seconds = time.perf_counter() - start
    eta = json.loads(run(pipeline, "inspect", "--model", model, "--json"))["eta"]
    lines = run(pipeline, "predict", work / "test.csv", "--model", model).splitlines()
    hits = [row["prediction"] == y for row, y in zip(csv.DictReader(lines), truth, strict=True)]
    return Result(100 * statistics.fmean(hits), sum(w > 0 for w in eta.values()), seconds)


def benchmark(pipeline: Path, data: Path, splits: int, work: Path) -> float:
    """Print one data set's lines, and return the solvers' difference in accuracy."""
    with data.open(newline="") as file:
        header, *rows = csv.reader(file)
    columns = [name for name in header[:-1] if name != LEAKS.get(data.stem)]
    bank = kernels(columns)
    config = {
        "data": {"label": header[-1], "features": columns},
        "mkl": {"loss": "hinge", "lambda": LAMBDA, "half_life": "none"},
        "kernels": bank,
    }
    (work / "job.yaml").write_text(json.dumps(config))
    results: dict[str, list[Result]] = {solver: [] for solver in SOLVERS}
    for split in range(splits):
        print(f"{data.stem}: split {split + 1} of {splits}", file=sys.stderr)
        shuffled = random.Random(split).sample(rows, len(rows))
        cut = int(TRAINING_SHARE * len(rows))
        write_csv(work / "train.csv", [header, *shuffled[:cut]])
        write_csv(work / "test.csv", [header, *shuffled[cut:]])
        truth = [row[-1] for row in shuffled[cut:]]
        for solver, flags in SOLVERS.items():
            results[solver].append(measure(pipeline, work, flags, truth))
    for solver, found in results.items():
        accuracy = summary([r.accuracy for r in found], 1)
        kept = summary([r.kept for r in found], 1)
        seconds = summary([r.seconds for r in found], 2)
        cells = (data.stem, len(rows), len(bank), solver, accuracy, kept, seconds)
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    first, second = (statistics.fmean(r.accuracy for r in found) for found in results.values())
    return abs(first - second)


def summary(values: list[float], digits: int) -> str:
    """Return the mean and the deviation over the splits."""
    return f"{statistics.fmean(values):.{digits}f} ± {statistics.pstdev(values):.{digits}f}"


def main() -> int:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", type=os.path.abspath, required=True, help="the binary")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/*.csv")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    args = parser.parse_args()
    print("| set | rows | kernels | solver | accuracy, % | kernels kept | seconds a fit |")
    print("|---|---:|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as work:
        worst = max(
            benchmark(Path(args.pipeline), args.shared / "data" / f"{name}.csv", args.splits, Path(work))
            for name in args.sets
        )
    print(f"\nThe solvers' mean accuracies differ by at most {worst:.2f} points.")
    return int(worst > 1)


if __name__ == "__main__":
    sys.exit(main())
