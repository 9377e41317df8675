"""Whether what a model says of itself is true: importance, intervals, and the cost of reasons."""

import io
import sys
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pandas as pd
import workload
from accuracy import CLASSIFICATION, REGRESSION
from harness import pipeline, table
from sklearn.base import BaseEstimator
from sklearn.inspection import permutation_importance

TOP, NEAR = 5, 0.25


def fitted(name: str) -> tuple[Path, Path, str]:
    """Return a model of a set's training rows, its test rows and its label."""
    train, test, label = workload.split(name)
    model = harness.scratch() / f"{name}.model"
    if not model.exists():
        pipeline("fit", train, "--label", label, "-o", model)
    return model, test, label


def predict(model: Path, frame: Any, *flags: object) -> Any:
    """Return what the predict command prints."""
    path = harness.scratch() / "rows.arrow"
    frame.reset_index(drop=True).to_feather(path)
    return pd.read_csv(io.StringIO(pipeline("predict", path, "--model", model, *flags).output))


class Fitted(BaseEstimator):  # type: ignore[misc]
    """A model file, as scikit-learn takes it."""

    def __init__(self, model: Path) -> None:
        self.model = model

    def fit(self) -> None:
        """Scikit-learn asks for this, and never calls it."""
        sys.exit("the model is fitted")

    def score(self, x: Any, y: Any) -> float:
        """Return minus the mean squared error, or minus the log loss."""
        out = predict(self.model, x)
        if y.dtype == float:
            return -float(np.mean((out["prediction"].to_numpy() - y.to_numpy()) ** 2))
        chances = out.to_numpy()[np.arange(len(y)), out.columns.get_indexer("p_" + y)].astype(float)
        return float(np.log(np.maximum(chances, 1e-15)).mean())


def importance() -> None:
    """Against scikit-learn's permutation importance of the same model, on test rows."""

    def row(name: str) -> tuple[object, ...]:
        model, test, label = fitted(name)
        frame = pd.read_csv(test, dtype={label: float if name in REGRESSION else str})[:3000]
        x = frame.drop(columns=label)
        rises = permutation_importance(Fitted(model), x, frame[label], n_repeats=3, random_state=0).importances_mean
        theirs, ours = pd.Series(rises, x.columns), pd.Series(harness.inspect("--model", model)["importance"])
        chosen, fifth = theirs[ours.nlargest(TOP).index], theirs.nlargest(TOP).min()
        return name, int((chosen >= fifth).sum()), int((chosen >= (1 - NEAR) * fifth).sum()), theirs.corr(ours)

    header = ["set", "of our top five, in theirs", f"or within {NEAR:.0%} of their fifth", "correlation"]
    table("Importance", header, map(row, REGRESSION + CLASSIFICATION))


def intervals() -> None:
    """At 0.9, on test rows."""

    def row(name: str) -> tuple[object, ...]:
        model, test, label = fitted(name)
        frame = pd.read_csv(test)
        out = predict(model, frame, "--interval", 0.9)
        inside, width = frame[label].between(out.lower, out.upper), out.upper - out.lower
        narrow, wide = width < width.quantile(1 / 3), width > width.quantile(2 / 3)
        shares = (100 * inside[rows].mean() for rows in (slice(None), narrow, wide))
        return name, *shares, width[wide].mean() / width[narrow].mean()

    header = ["set", "covered, in percent", "of the narrowest third", "of the widest", "widest over narrowest"]
    table("Intervals", header, map(row, REGRESSION))


def reasons() -> None:
    """One row of 20 columns in Go, under automatic kernels."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((20_000, 20))).add_prefix("x")
    label = np.sin(frame).sum(axis=1) + frame.x1 * frame.x2 + workload.NOISE * random.standard_normal(len(frame))
    data, model = harness.scratch() / "twenty.arrow", harness.scratch() / "twenty.model"
    frame.assign(y=label).to_feather(data)
    pipeline("fit", data, "--label", "y", "-o", model)
    table("Reasons", ["columns", "ms a row"], [(20, harness.row_microseconds(model, frame, "Explain") / 1000)])


if __name__ == "__main__":
    harness.main(__doc__, importance, intervals, reasons)
