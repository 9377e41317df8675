"""What a slow stream makes a job write, with everything on auto."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import cluster
import harness
import workload
from confluent_kafka import Consumer, TopicPartition
from harness import table

RATE, SECONDS = 50, 120


def written(job: Path, topic: str, seed: int) -> tuple[float, float]:
    """Return the MB that reach the state and model topics while rows trickle in."""
    consumer = Consumer({"bootstrap.servers": cluster.broker(), "group.id": job.stem + "-meter"})
    sizes = {f"{job.stem}.state": 0, f"{job.stem}.models": 0}
    consumer.assign([TopicPartition(t, 0, consumer.get_watermark_offsets(TopicPartition(t, 0))[1]) for t in sizes])
    with subprocess.Popen([harness.binary(), "run", "-c", job], stderr=subprocess.DEVNULL) as process:
        start = time.monotonic()
        for second in range(SECONDS):
            cluster.send(topic, [workload.to_table(*workload.reference_rows(RATE, seed + second))])
            while (left := start + second + 1 - time.monotonic()) > 0:
                if (message := consumer.poll(left)) and (name := message.topic()):
                    sizes[name] += len(message.key() or b"") + len(message.value() or b"")
        process.terminate()
    consumer.close()
    state, models = sizes.values()
    return state / 1e6, models / 1e6


def trickle() -> None:
    """In a job's first two minutes, and in two minutes once it is warm."""

    def rows() -> Iterator[tuple[object, ...]]:
        for name, before in (("new", 0), ("after 100,000 rows", 100_000)):
            topic = cluster.new_topic()
            cluster.send(topic, workload.reference_tables(before))
            job = cluster.job(topic, {"data": {"label": "y"}})
            harness.pipeline("run", "-c", job, "--until-end")
            state, models = written(job, topic, 1000)
            yield name, state, models, (state + models) * 86400 / SECONDS / 1000

    table(f"{RATE} rows a second for {SECONDS} s", ["job", "state, MB", "models, MB", "both, in GB a day"], rows())


if __name__ == "__main__":
    harness.main(__doc__, trickle)
