"""Error on changing streams, with every row scored before it is trained on."""

from typing import Any

import harness
import numpy as np
import pandas as pd
import peers
from harness import pipeline, table, write_config
from river import forest
from workload import NOISE, Array, reference_rows, rmse, to_table, write_arrow

BLOCK = 256
UNSCORED = 4096
CHANGE = 200_000
SPAN = 5_000  # rows over which an error is measured


def prequential(data: object, config: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
    """Return the prediction made for each row, and the final model's description."""
    scores, model = harness.scratch() / "scores.csv", harness.scratch() / "drift.model"
    pipeline("fit", data, "-c", write_config("drift", config), "--scores", scores, "-o", model)
    return pd.read_csv(scores, skip_blank_lines=False)["prediction"].to_numpy(), harness.inspect("--model", model)


def in_blocks(rows: list[Any], labels: Array, predict: Any, learn: Any) -> Array:
    """Score each block of rows, and then train on it."""
    predicted = []
    for block in peers.chunks(len(rows), BLOCK):
        predicted += [predict(row) for row in rows[block]]
        for row, label in zip(rows[block], labels[block].tolist(), strict=True):
            learn(row, label)
    return np.array(predicted)


def electricity() -> None:
    """The New South Wales market, in time order."""
    path = harness.DATA / "electricity.csv"
    frame = pd.read_csv(path)
    x, y = frame.iloc[:, :-1], frame["class"].to_numpy()

    def error(predicted: Array) -> float:
        return 100 * float(np.mean(predicted[UNSCORED:] != y[UNSCORED:]))

    def vowpal_wabbit(options: str) -> float:
        learner = peers.vw(options, 2)
        lines = peers.vw_lines(((x - x.mean()) / x.std()).to_numpy())
        return error(in_blocks(lines, y, learner.predict, lambda row, c: learner.learn(f"{2 * c - 1} {row}")) > 0)

    trees: Any = forest.ARFClassifier(seed=0)
    rows = [
        ("etastream", error(prequential(path, {"data": {"label": "class"}, "mkl": {"batch": BLOCK}})[0])),
        ("Vowpal Wabbit, the best of nine settings", min(map(vowpal_wabbit, peers.vw_settings()))),
        ("River's adaptive forest", error(in_blocks(x.to_dict("records"), y, trees.predict_one, trees.learn_one))),
    ]
    table(f"electricity, in blocks of {BLOCK}", ["learner", "error in percent"], rows)


def abrupt() -> None:
    """The reference workload, whose useful columns change, or whose inputs shift."""

    def row(name: str) -> tuple[object, ...]:
        x, y = reference_rows(CHANGE + 30_000)
        late = x[CHANGE:]
        if name == "the useful columns change":
            late[:] = np.roll(late, 8, axis=1)
        else:
            late += 5
        predicted, model = prequential(write_arrow("drift", to_table(x, y)), {"data": {"label": "y"}})
        before, *after = (
            rmse(predicted[end - SPAN : end], y[end - SPAN : end]) for end in range(CHANGE, len(y) + 1, 10_000)
        )
        top = max(model["eta"], key=model["eta"].get)
        eta = f"{top} ({model['eta'][top]:.2f})"
        return name, before, *after, after[-1] / before, eta

    header = [f"at row {CHANGE:,}", "before", "10,000 later", "20,000", "30,000", "ratio", "top kernel (η)"]
    table(
        f"RMSE over {SPAN:,} rows (noise {NOISE})",
        header,
        map(row, ["the useful columns change", "the inputs shift by 5"]),
    )


def steady() -> None:
    """The cost of watching for drift where there is none."""
    x, y = reference_rows(400_000)
    data = write_arrow("steady", to_table(x, y))
    errors = {
        half_life: rmse(
            prequential(data, {"data": {"label": "y"}, "mkl": {"half_life": half_life}})[0][CHANGE:], y[CHANGE:]
        )
        for half_life in ("auto", "none")
    }
    table(
        "A steady stream's second half",
        ["half_life", "RMSE", "ratio"],
        [(h, e, e / errors["none"]) for h, e in errors.items()],
    )


if __name__ == "__main__":
    harness.main(__doc__, electricity, abrupt, steady)
