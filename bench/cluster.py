"""Apache Kafka for the benchmarks, spoken to by confluent-kafka and pyarrow."""

import atexit
import functools
import os
import socket
import subprocess
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from harness import ROOT, scratch, write_config
from workload import MESSAGE_ROWS


def free_port() -> str:
    """Return one that nothing listens on."""
    with socket.socket() as s:
        s.bind(("127.0.0.1", 0))
        return str(s.getsockname()[1])


@functools.cache
def broker() -> str:
    """Return $ETASTREAM_TEST_BROKER, or else start Apache Kafka until exit."""
    if address := os.environ.get("ETASTREAM_TEST_BROKER"):
        return address
    port = free_port()
    options = ["--port", port, "--controller-port", free_port(), "--dir", str(scratch() / "kafka")]
    # Stock Kafka's wait for more members, so that workers started together begin together.
    options += ["--set", "group.initial.rebalance.delay.ms=3000"]
    with (scratch() / "kafka.log").open("w") as log:
        process = subprocess.Popen([str(ROOT / "scripts" / "kafka"), *options], stdout=log, stderr=log)
    atexit.register(process.wait)
    atexit.register(process.kill)
    return f"127.0.0.1:{port}"


def new_topic(partitions: int = 1) -> str:
    """Create a topic, and return its name."""
    name = f"bench-{uuid.uuid4().hex[:12]}"
    admin = AdminClient({"bootstrap.servers": broker(), "log_level": 0})
    admin.list_topics(timeout=120)
    admin.create_topics([NewTopic(name, partitions)])[name].result()
    return name


def send_values(topic: str, records: Iterable[tuple[bytes | None, bytes]], partition: int = -1) -> None:
    """Send keys and values, to one partition or by their keys."""
    failures = []
    settings = {"bootstrap.servers": broker(), "enable.idempotence": True, "delivery.report.only.error": True}
    producer = Producer(settings)
    for key, value in records:
        if len(producer) > 50_000:
            producer.flush()
        producer.produce(topic, value, key, partition=partition, on_delivery=lambda error, _: failures.append(error))
    producer.flush()
    if failures:
        raise RuntimeError(failures[0])


def arrow_messages(tables: Iterable[Any]) -> Iterator[tuple[None, bytes]]:
    """Yield one Arrow stream a message."""
    for table in tables:
        for batch in table.to_batches(MESSAGE_ROWS):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            yield None, sink.getvalue().to_pybytes()


def send(topic: str, tables: Iterable[Any], partition: int = 0) -> None:
    """Send tables to a partition."""
    for table in tables:
        send_values(topic, arrow_messages([table]), partition)


def read(topic: str) -> Iterator[bytes]:
    """Yield the values on a topic, a partition at a time."""
    consumer = Consumer({"bootstrap.servers": broker(), "group.id": f"{topic}-reader", "enable.partition.eof": True})
    for partition in consumer.list_topics(topic, timeout=10).topics[topic].partitions:
        consumer.assign([TopicPartition(topic, partition, 0)])
        while (message := consumer.poll(60)) is not None and not message.error():
            if value := message.value():
                yield value
    consumer.close()


def job(topic: str, config: Mapping[str, Any]) -> Path:
    """Write the config of a new job on the topic."""
    name = f"{topic}-{uuid.uuid4().hex[:6]}"
    kafka = {"brokers": [broker()], "input": topic, **config.get("kafka", {})}
    return write_config(name, {**config, "name": name, "kafka": kafka})
