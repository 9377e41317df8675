"""From raw events and late labels to scores, beside rolling features with retrained LightGBM.

The second half of each stream is scored, each event at its own time.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cluster
import harness
import numpy as np
import pandas as pd
import peers
import pyarrow as pa
from harness import STREAMS, pipeline, table
from sklearn import metrics
from workload import Array

NAMES = ("fraud", "flights")
COLUMNS = ("--label", "label", "--id", "id", "--time", "time", "--label-time", "label_time")
PARTITIONS = 4


def path_of(name: str) -> Path:
    """Return a stream's file."""
    return STREAMS / f"{name}.parquet"


def quality(labels: Array, scores: Array) -> tuple[float, float]:
    """Return the second half's log loss and average precision, given log odds."""
    y, f = labels[len(labels) // 2 :].astype(float), scores[len(labels) // 2 :]
    return float(np.logaddexp(0, (1 - 2 * y) * f).mean()), float(metrics.average_precision_score(y, f))


def lightgbm(name: str) -> tuple[float, float, float]:
    """Return the peer's log loss, average precision and CPU seconds."""
    command = [sys.executable, str(STREAMS / "peer.py"), "score", str(path_of(name))]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    loss, _, precision, seconds = map(float, re.findall(r"\d[\d.]*", output))
    return loss, precision, seconds


def vowpal_wabbit(frame: Any) -> tuple[float, float, float]:
    """The same, on all pairs of the raw columns, the hour and the weekday. Only its pass over a file is timed."""
    raw = frame.drop(columns=["id", "time", "label_time", "label"])
    numbers = raw.select_dtypes("number")
    words = raw.drop(columns=numbers.columns).assign(hour=frame.time.dt.hour, weekday=frame.time.dt.day_of_week)
    rows = pd.Series("|x", index=frame.index)
    for column in words:
        rows += f" {column}=" + words[column].astype(str)
    for column in numbers:
        rows += f" {column}:" + (numbers[column] / numbers[column].std()).round(3).astype(str)
    lines = np.concatenate([rows, np.where(frame.label, "1 ", "-1 ") + rows])
    order = np.argsort(np.concatenate([frame.time, frame.label_time]), kind="stable")
    text, out = harness.scratch() / "events.vw", harness.scratch() / "events.out"
    text.write_text("\n".join(lines[order]) + "\n")
    start = time.process_time()
    peers.vw(f"-b 24 -q :: -d {text} -p {out}", classes=2).finish()
    seconds = time.process_time() - start
    return *quality(frame.label.to_numpy(), np.loadtxt(out)[order < len(frame)]), seconds


def files() -> None:
    """With fit, and nothing but the four columns named. Start-up, reading and bases are in the time."""

    def rows() -> Iterator[tuple[object, ...]]:
        for name in NAMES:
            frame, out = pd.read_parquet(path_of(name)), harness.scratch() / "scores.csv"
            run, peer = pipeline("fit", path_of(name), *COLUMNS, "--scores", out), lightgbm(name)
            scores = pd.read_csv(out, skip_blank_lines=False)["score"].to_numpy()
            ours = *quality(frame.label.to_numpy(), scores), run.cpu
            yield name, "etastream", *ours, run.cpu / peer[2], round(run.megabytes)
            yield name, "LightGBM", *peer, 1, ""
            other = vowpal_wabbit(frame)
            yield name, "Vowpal Wabbit", *other, other[2] / peer[2], ""

    header = ["stream", "learner", "log loss", "average precision", "CPU-seconds", "over LightGBM's", "MB"]
    table("From a file", header, rows())


def json_messages(frame: Any, nest: dict[str, str]) -> Iterator[tuple[None, bytes]]:
    """Yield JSON Lines, a hundred rows to a message, with some columns each in an object of its own."""
    for rows in peers.chunks(len(frame), 100):
        records = json.loads(frame[rows].to_json(orient="records", date_format="iso"))
        nested = ({nest.get(k, k): {k: v} if k in nest else v for k, v in record.items()} for record in records)
        yield None, "\n".join(map(json.dumps, nested)).encode()


def fraud_job(frame: Any, partitions: int) -> Path:
    """Send nested transactions to one topic, and only the chargebacks to another, both split by id."""
    events, labels = cluster.new_topic(partitions), cluster.new_topic(partitions)
    for p in range(partitions):
        own = frame[frame.id % partitions == p]
        nest = {"customer": "payer", "terminal": "shop", "amount": "sum"}
        cluster.send_values(events, json_messages(own.drop(columns=["label", "label_time"]), nest), p)
        cluster.send_values(labels, json_messages(own[own.label == 1][["id", "label_time"]], {}), p)
    config = {
        "kafka": {"format": "json"},
        "data": {"label": "label", "id": "id", "time": "time", "flatten": True},
        "labels": {"input": labels, "time": "label_time", "wait": "7d", "default": 0, "value": 1},
    }
    return cluster.job(events, config | {"score": {"inline": True}})


def flights_job(frame: Any, partitions: int) -> Path:
    """Send Arrow rows that carry their label and its time."""
    events = cluster.new_topic(partitions)
    for p in range(partitions):
        cluster.send(events, [pa.Table.from_pandas(frame[frame.id % partitions == p], preserve_index=False)], p)
    data = {"label": "label", "id": "id", "time": "time", "label_time": "label_time"}
    return cluster.job(events, {"data": data, "score": {"inline": True}})


def inline_scores(job: Path, ids: Any) -> Array:
    """Return the first score that was written for each event."""
    values = list(cluster.read(f"{job.stem}.scores"))
    if values[0].startswith(b"{"):
        scores = pd.DataFrame(json.loads(line) for value in values for line in value.splitlines())
    else:
        scores = pd.concat(pa.ipc.open_stream(value).read_pandas() for value in values)
    return np.asarray(scores.drop_duplicates("id").set_index("id").loc[ids, "score"], dtype=float)


def run_with_a_kill(job: Path, workers: int, rows: int) -> None:
    """Run workers to the end, and kill the leader half-way."""
    logs = [harness.scratch() / f"worker{i}.log" for i in range(workers)]
    command = [harness.binary(), "run", "-c", str(job), "--until-end"]
    processes = []
    for log in logs:
        with log.open("w") as file:
            processes.append(subprocess.Popen(command, stderr=file))

    def leaders() -> list[Any]:
        counts = ([int(n) for n in re.findall(r"published .* rows=(\d+)", log.read_text())] for log in logs)
        return [process for process, n in zip(processes, counts, strict=True) if n and n[-1] > rows / 2]

    while not leaders() and any(process.poll() is None for process in processes):
        time.sleep(0.5)
    leaders()[0].kill()
    if sorted(process.wait() for process in processes) != [-9] + [0] * (workers - 1):
        sys.exit("".join(log.read_text() for log in logs))


def topics() -> None:
    """With run on Apache Kafka, judged by its inline scores."""

    def rows() -> Iterator[tuple[object, ...]]:
        for name, make in zip(NAMES, (fraud_job, flights_job), strict=True):
            frame = pd.read_parquet(path_of(name))
            labels, one = frame.label.to_numpy(), make(frame, 1)
            run = pipeline("run", "-c", one, "--until-end")
            scores = inline_scores(one, frame.id)
            bias = np.mean(1 / (1 + np.exp(-scores[len(frame) // 2 :]))) / labels[len(frame) // 2 :].mean()
            yield name, "one", *quality(labels, scores), float(bias), run.cpu, round(run.megabytes)
            several = make(frame, PARTITIONS)
            run_with_a_kill(several, PARTITIONS, len(frame))
            yield name, "four, one killed", *quality(labels, inline_scores(several, frame.id)), "", "", ""

    header = ["stream", "workers", "log loss", "average precision", "mean prediction over the rate"]
    table("From topics", [*header, "CPU-seconds", "MB"], rows())


def latency() -> None:
    """One raw row in Go, its history included."""

    def row(name: str) -> tuple[object, ...]:
        frame, model = pd.read_parquet(path_of(name)), harness.scratch() / "events.model"
        pipeline("fit", path_of(name), *COLUMNS, "-o", model)
        return name, harness.row_microseconds(model, frame.drop(columns=["id", "label", "label_time"]), "Predict")

    table("Prediction", ["stream", "µs"], map(row, NAMES))


if __name__ == "__main__":
    harness.main(__doc__, files, topics, latency)
