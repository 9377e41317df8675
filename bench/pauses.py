"""Whether a live job keeps reading while it builds bases, with everything on auto."""

import re
import subprocess
import threading
import time
import urllib.request
from datetime import datetime

import cluster
import harness
import numpy as np
import pyarrow as pa
import streams
from confluent_kafka import Producer
from harness import table

RATE, MESSAGE_ROWS, ROWS = 1000, 10, 60_000


def trickle(topic: str, messages: list[bytes], sent: list[float]) -> None:
    """Send messages at the rate, and note when."""
    producer, start = Producer({"bootstrap.servers": cluster.broker(), "linger.ms": 0}), time.monotonic()
    for i, message in enumerate(messages):
        time.sleep(max(start + i * MESSAGE_ROWS / RATE - time.monotonic(), 0))
        sent.append(time.monotonic())
        producer.produce(topic, message)
    producer.flush()


def rows_read(address: str) -> int:
    """Return the job's own count."""
    with urllib.request.urlopen(f"http://{address}/metrics") as answer:
        found = re.search(rb"^etastream_rows_total\S* (\S+)", answer.read(), re.MULTILINE)
    return int(float(found[1])) if found else 0


def first_model_seconds(log: str) -> float:
    """Return the time from the warm-up's end to the next model."""
    lines = re.findall(r'time=(\S+) level=INFO msg=("warm-up done"|published)', log)
    end = [message for _, message in lines].index('"warm-up done"')
    return (datetime.fromisoformat(lines[end + 1][0]) - datetime.fromisoformat(lines[end][0])).total_seconds()


def live() -> None:
    """The flights table. A row's wait is from its sending until the metrics count it."""
    data = pa.ipc.open_file(streams.make_table("flights", ROWS)).read_all().combine_chunks()
    parts = (data.slice(i, MESSAGE_ROWS) for i in range(0, ROWS, MESSAGE_ROWS))
    messages = [message for _, message in cluster.arrow_messages(parts)]
    topic, address, log = cluster.new_topic(), f"127.0.0.1:{cluster.free_port()}", harness.scratch() / "live.log"
    job = cluster.job(topic, {"data": {"label": "label"}, "http": {"listen": address}})
    sent: list[float] = []
    waits: list[float] = []
    with log.open("w") as file, subprocess.Popen([harness.binary(), "run", "-c", job], stderr=file) as process:
        while "leading" not in log.read_text() and process.poll() is None:
            time.sleep(0.1)
        threading.Thread(target=trickle, args=(topic, messages, sent), daemon=True).start()
        deadline = time.monotonic() + 3 * ROWS / RATE
        while len(waits) < len(messages):
            if time.monotonic() > deadline:
                process.kill()
                raise RuntimeError(f"only {len(waits)} of {len(messages)} messages were counted:\n{log.read_text()}")
            read, now = rows_read(address) // MESSAGE_ROWS, time.monotonic()
            waits += [1e3 * (now - at) for at in sent[len(waits) : read]]
            time.sleep(0.02)
        process.terminate()
    text = log.read_text()
    row = text.count("a basis is built"), first_model_seconds(text), *map(float, np.percentile(waits, [50, 99, 100]))
    header = ["bases", "seconds from the warm-up to a model", "median wait, ms", "99th percentile", "longest"]
    table(f"{ROWS:,} rows at {RATE:,} a second", header, [row])


if __name__ == "__main__":
    harness.main(__doc__, live)
