"""Three workers beside one on Apache Kafka, on `flights` as JSON in six partitions, a row to a message."""

import functools
import re
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cluster
import events
import harness
import pandas as pd
from harness import pipeline, table

PARTITIONS = 6


@functools.cache
def flights() -> Any:
    """Return the stream."""
    return pd.read_parquet(events.path_of("flights"))


@functools.cache
def topics() -> tuple[str, str]:
    """Return the events' and the labels', which are not partitioned alike."""
    frame, made = flights(), []
    labels = frame[["id", "label", "label_time"]].sort_values("label_time", kind="stable")
    for rows, turn in ((frame.drop(columns=["label", "label_time"]), frame.id), (labels, labels.id // 7)):
        made.append(cluster.new_topic(PARTITIONS))
        for p in range(PARTITIONS):
            lines = rows[turn % PARTITIONS == p].to_json(orient="records", lines=True, date_format="iso").splitlines()
            cluster.send_values(made[-1], ((None, line.encode()) for line in lines), p)
    return made[0], made[1]


def waiting(port: str) -> float:
    """Return the events that a worker holds, or NaN if it does not say."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=5) as answer:
            found = re.search(r"^etastream_waiting_events (\S+)", answer.read().decode(), re.MULTILINE)
    except OSError:
        found = None
    return float(found[1]) if found else float("nan")


def work(workers: int, inline: bool) -> tuple[Path, list[harness.Run], float]:
    """Run a job to its end. Return it, its runs, and the largest mean share of the waiting events."""
    config = {
        "kafka": {"format": "json"},
        "data": {"label": "label", "id": "id", "time": "time"},
        "labels": {"input": topics()[1], "time": "label_time", "wait": "2d"},
        "score": {"inline": inline},
    }
    job, ports = cluster.job(topics()[0], config), [cluster.free_port() for _ in range(workers)]
    samples, done = [], threading.Event()

    def watch() -> None:
        while not done.is_set():
            samples.append([waiting(port) for port in ports])
            time.sleep(2)

    def run(port: str) -> harness.Run:
        return pipeline("run", "-c", job, "--until-end", variables={"ETASTREAM_HTTP_LISTEN": f"127.0.0.1:{port}"})

    with ThreadPoolExecutor(workers + 1) as pool:
        pool.submit(watch)
        try:
            runs = list(pool.map(run, ports))
        finally:
            done.set()
    join = harness.inspect("-c", job)["labels"]
    if join["matched"] != len(flights()) or join["duplicate"] + join["unmatched"] > 0:
        raise RuntimeError(f"{len(flights())} events and labels were sent, and the counts are {join}")
    held = pd.DataFrame(samples).dropna().mean()
    return job, runs, float(held.max() / held.sum())


def role(run: harness.Run) -> int:
    """Return 0 for the leader, 1 for the keeper of the history, and 2 for another."""
    return 0 if "msg=published" in run.log else 1 if "keeps_history=true" in run.log else 2


def shares() -> None:
    """Each worker's CPU time over that of one alone."""

    def row(inline: bool) -> tuple[object, ...]:
        topics()
        with ThreadPoolExecutor() as pool:  # side by side, since the machine's speed drifts
            (one, (alone,), _), (three, runs, held) = pool.map(work, (1, 3), (inline, inline))
        labels, ids = flights().label.to_numpy(), flights().id
        losses = [
            events.quality(labels, events.inline_scores(job, ids))[0]
            if inline
            else harness.inspect("-c", job)["metrics"]["log_loss"]
            for job in (one, three)
        ]
        cpu = [run.cpu / alone.cpu for run in sorted(runs, key=role)]
        return "inline" if inline else "none", alone.cpu, *cpu, held, *losses, losses[1] / losses[0]

    header = ["scores", "CPU-seconds alone", "leader", "keeper", "third", "most waiting", "loss alone", "of three"]
    table("Three workers", [*header, "ratio"], map(row, (True, False)))


if __name__ == "__main__":
    harness.main(__doc__, shares)
