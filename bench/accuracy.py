"""Test error on public data sets with nothing set but the label, beside the peers.

The one-pass peers get their best setting, picked on the test rows.
"""

import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import harness
import lightgbm
import numpy as np
import pandas as pd
import peers
from harness import pipeline, table
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDClassifier, SGDRegressor
from workload import Array, rmse, split

REGRESSION = ("california", "kin8nm", "protein", "bike")
CLASSIFICATION = ("magic", "phoneme", "adult", "letter")
TRIALS = 20


@dataclass(frozen=True)
class Problem:
    """A data set as the peers take it: one-hot, standardised, and with classes numbered."""

    x: Array
    y: Array
    cut: int
    classes: int  # 0 for regression
    scale: float  # of a regression's label

    def error(self, predicted: Array) -> float:
        """Return the test RMSE, or the error in percent."""
        if self.classes:
            return 100 * float(np.mean(predicted != self.y[self.cut :]))
        return self.scale * rmse(np.nan_to_num(predicted, nan=1e9), self.y[self.cut :])


def load(name: str) -> Problem:
    """Read a set for the peers."""
    frame = pd.read_csv(harness.DATA / f"{name}.csv")
    cut, label = len(frame) * 4 // 5, frame.iloc[:, -1]
    x = pd.get_dummies(frame.iloc[:, :-1], dtype=float)
    numeric = [column for column in x if column in frame]
    x[numeric] = ((x[numeric] - x[numeric][:cut].mean()) / x[numeric][:cut].std()).fillna(0)
    if name in REGRESSION:
        return Problem(
            x.to_numpy(), ((label - label[:cut].mean()) / label[:cut].std()).to_numpy(), cut, 0, label[:cut].std()
        )
    codes, classes = pd.factorize(label, sort=True)
    return Problem(x.to_numpy(), codes, cut, len(classes), 1)


def boosted_trees(p: Problem) -> float:
    """Batch, with scikit-learn's defaults."""
    kind = HistGradientBoostingClassifier if p.classes else HistGradientBoostingRegressor
    return p.error(kind(random_state=0).fit(p.x[: p.cut], p.y[: p.cut]).predict(p.x[p.cut :]))


def tuned_trees(p: Problem) -> float:
    """LightGBM, the best of a random search with early stopping on a fifth of the training rows, refitted on all."""
    random, inner, trials = np.random.default_rng(0), p.cut * 4 // 5, []
    task = {"objective": "l2"} if not p.classes else {"objective": "binary"}
    for _ in range(TRIALS):
        settings = {
            "learning_rate": 10 ** random.uniform(-1.5, -0.7),
            "num_leaves": int(2 ** random.uniform(3, 8)),
            "min_data_in_leaf": int(2 ** random.uniform(1, 6)),
            "feature_fraction": random.uniform(0.4, 1),
            "bagging_fraction": random.uniform(0.6, 1),
            "bagging_freq": 1,
            "lambda_l2": 10 ** random.uniform(-3, 1.5),
            "verbose": -1,
        } | ({"objective": "multiclass", "num_class": p.classes} if p.classes > 2 else task)
        model = lightgbm.train(
            settings,
            lightgbm.Dataset(p.x[:inner], p.y[:inner]),
            2000,
            [lightgbm.Dataset(p.x[inner : p.cut], p.y[inner : p.cut])],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )
        trials.append((min(model.best_score["valid_0"].values()), model.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    predicted = lightgbm.train(settings, lightgbm.Dataset(p.x[: p.cut], p.y[: p.cut]), rounds).predict(p.x[p.cut :])
    return p.error(predicted.argmax(axis=1) if p.classes > 2 else predicted > 0.5 if p.classes else predicted)


def scikit_learn(p: Problem) -> Iterator[float]:
    """One pass of averaged SGD on 1,024 Nyström features."""
    spread = float(p.x.var(axis=0).sum())
    for gamma in (0.3, 1, 3):
        phi = Nystroem(gamma=gamma / spread, n_components=1024, random_state=0).fit(p.x[:4096]).transform(p.x)
        phi = phi.astype(np.float32)
        for rate in (1, 4, 16) if p.classes else (0.1, 0.4, 1):
            options: dict[str, Any] = {"alpha": 1e-7, "learning_rate": "constant", "eta0": rate, "average": True}
            learner = SGDClassifier("log_loss", **options) if p.classes else SGDRegressor(**options)
            learner.partial_fit(phi[: p.cut], p.y[: p.cut], **({"classes": range(p.classes)} if p.classes else {}))
            yield p.error(learner.predict(phi[p.cut :]))


def vowpal_wabbit(p: Problem) -> Iterator[float]:
    """One pass."""
    lines, data = peers.vw_lines(p.x), harness.scratch() / "train.vw"
    labels = 2 * p.y - 1 if p.classes == 2 else p.y + 1 if p.classes else p.y
    data.write_text("".join(f"{labels[i]} {lines[i]}\n" for i in range(p.cut)))
    for options in peers.vw_settings():
        learner = peers.vw(f"{options} -d {data}", p.classes)
        predicted = np.array([learner.predict(line) for line in lines[p.cut :]])
        yield p.error(predicted > 0 if p.classes == 2 else predicted - 1 if p.classes else predicted)


def fit(name: str) -> harness.Run:
    """Fit a set with the defaults, and test it."""
    train, test, label = split(name)
    return pipeline("fit", train, "--label", label, "--test", test)


def tables() -> None:
    """Eight sets of numbers and categories."""
    ratios: list[tuple[float, float]] = []

    def row(name: str) -> tuple[object, ...]:
        run, p = fit(name), load(name)
        ours = 100 * run.test_metric("error") if p.classes else run.test_metric("rmse")
        trees, tuned = boosted_trees(p), tuned_trees(p)
        ratios.append((ours / trees, ours / tuned))
        return name, ours, trees, tuned, min(scikit_learn(p)), min(vowpal_wabbit(p)), round(run.cpu, 1)

    header = ["set", "etastream", "boosted trees", "tuned LightGBM", "scikit-learn", "Vowpal Wabbit", "our CPU-seconds"]
    table("Test RMSE, or error in percent", header, map(row, itertools.chain(REGRESSION, CLASSIFICATION)))
    untuned, tuned = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean of our error over the boosted trees': {untuned:.3f}; over tuned LightGBM's: {tuned:.3f}")


def others() -> None:
    """Text, and rare positives."""
    runs = ((name, fit(name)) for name in ("sms_spam", "mammography"))
    rows = (
        (name, 100 * run.test_metric("error"), run.test_metric("roc_auc"), round(run.seconds)) for name, run in runs
    )
    table("Text, and rare positives", ["set", "error in percent", "ROC AUC", "seconds to fit"], rows)


if __name__ == "__main__":
    harness.main(__doc__, tables, others)
