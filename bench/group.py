"""Jobs on Apache Kafka, fed by pyarrow and confluent-kafka: one worker, and four on eight partitions."""

import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cluster
import harness
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import workload
from confluent_kafka import Consumer, TopicPartition
from harness import pipeline, table
from workload import Array, reference_config, reference_tables, rmse

PARTITIONS = 8
WORKERS = 4


def spread(data: Any, key: str | None) -> str:
    """Return a topic with the rows spread at random, or by the range of a column."""
    if key is None:
        partition = np.random.default_rng(0).integers(PARTITIONS, size=data.num_rows)
    else:
        partition = pd.qcut(data[key].to_numpy(), PARTITIONS, labels=False)
    topic = cluster.new_topic(PARTITIONS)
    for p in range(PARTITIONS):
        cluster.send(topic, [data.filter(partition == p).combine_chunks()], p)
    return topic


def train(topic: str, config: dict[str, Any], workers: int, rows: int) -> tuple[Path, float]:
    """Run workers to the end, and return the job's config and their CPU seconds together."""
    job = cluster.job(topic, config)
    with ThreadPoolExecutor(workers) as pool:
        runs = list(pool.map(lambda _: pipeline("run", "-c", job, "--until-end"), range(workers)))
    if (counted := harness.inspect("-c", job)["rows"]) != rows:
        raise RuntimeError(f"{rows} rows were sent and {counted} counted")
    return job, sum(run.cpu for run in runs)


def predict(job: Path, test: Path) -> Array:
    """Return the live model's predictions."""
    return np.asarray(pd.read_csv(io.StringIO(pipeline("predict", test, "-c", job).output))["prediction"])


def last_update(job: Path) -> Any:
    """Read the newest update with confluent-kafka and pyarrow alone."""
    consumer = Consumer({"bootstrap.servers": cluster.broker(), "group.id": job.stem + "-reader"})
    partition = TopicPartition(f"{job.stem}.models", 0, 0)
    _, end = consumer.get_watermark_offsets(partition, timeout=10)
    consumer.assign([partition])
    messages: list[Any] = consumer.consume(end, timeout=10)
    consumer.close()
    updates = [m for m in messages if dict(m.headers() or []).get("type") == b"update"]
    return pa.ipc.open_stream(updates[-1].value()).read_all()


def single() -> None:
    """Public sets through one partition."""

    def row(name: str) -> tuple[object, ...]:
        train_file, test_file, label = workload.split(name)
        data, topic = pyarrow.csv.read_csv(train_file), cluster.new_topic()
        cluster.send(topic, [data])
        job, _ = train(topic, {"data": {"label": label}}, 1, data.num_rows)
        predicted, actual = predict(job, test_file), pd.read_csv(test_file)[label].to_numpy()
        error = rmse(predicted, actual) if name == "protein" else 100 * float(np.mean(predicted != actual))
        return name, error, last_update(job).num_rows

    table(
        "One worker",
        ["set", "test RMSE or error in percent", "kernels that pyarrow reads"],
        map(row, ["protein", "magic"]),
    )


def accuracy() -> None:
    """Four workers against one."""
    protein, protein_test, label = workload.split("protein")
    generated, (x, y) = pa.concat_tables(reference_tables(2_000_000)), workload.reference_test()
    test = workload.write_arrow("test", workload.to_table(x, y))
    actual = pd.read_csv(protein_test)[label].to_numpy()
    streams = [
        ("protein, auto", pyarrow.csv.read_csv(protein), {"data": {"label": label}}, protein_test, actual),
        ("2 million rows, reference kernels", generated, reference_config(), test, y),
        ("2 million rows, auto", generated, {"data": {"label": "y"}}, test, y),
    ]

    def row(stream: Any, keyed: bool) -> tuple[object, ...]:
        name, data, config, test_file, labels = stream
        topic = spread(data, data.column_names[1] if keyed else None)
        one, four = (rmse(predict(train(topic, config, n, data.num_rows)[0], test_file), labels) for n in (1, WORKERS))
        return name, "keyed" if keyed else "random", one, four, four / one

    header = ["stream", "partitions", "one worker", "four workers", "ratio"]
    table("Test RMSE", header, itertools.starmap(row, itertools.product(streams, (False, True))))


def cost() -> None:
    """CPU per row on the reference workload."""

    def row(rows: int) -> tuple[object, ...]:
        topic = spread(pa.concat_tables(reference_tables(rows)), None)
        one, four = (
            float(np.median([train(topic, reference_config(), n, rows)[1] for _ in range(3)])) for n in (1, WORKERS)
        )
        return rows, 1e9 * one / rows, 1e9 * four / rows, four / one

    table(
        "CPU ns per row", ["rows", "one worker", "four workers", "ratio"], map(row, [workload.ROWS, 4 * workload.ROWS])
    )


if __name__ == "__main__":
    harness.main(__doc__, single, accuracy, cost)
