"""Confluent's own serializers, through a registry and the job, against the same rows as JSON and in the package."""

import datetime as dt
import importlib
import json
import subprocess
import sys
from decimal import Decimal

import etastream
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from conftest import ROOT, run
from google.protobuf import json_format
from test_agreement import predict
from test_kafka import Topic

SUBJECTS = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    binary = tmp_path_factory.mktemp("bin") / "registry"
    run("go", "build", "-C", ROOT, "-o", binary, "./internal/testkit/registry")
    with subprocess.Popen([binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()


def draw():
    random, rows = np.random.default_rng(0), []
    for i in range(300):
        user = {"age": int(random.integers(3)), "tier": ["FREE", "PAID"][i % 2]}
        tags, fee, price = ["a", "b", "c"][: i % 4], float(random.normal()), int(random.integers(999)) / 100
        at = dt.datetime(2025, 1, 1, tzinfo=dt.timezone.utc) + dt.timedelta(minutes=37 * i)
        y = user["age"] + i % 2 + len(tags) + fee + price + np.sin(at.hour / 4)
        rows.append({"at": at, "price": price, "user": user, "tags": tags, "fees": {"card": fee}, "y": float(y)})
    return rows


ROWS = draw()
PLAIN = [row | {"at": row["at"].isoformat()} for row in ROWS]


def as_avro(client, _, options):
    tier = {"type": "enum", "name": "Tier", "symbols": ["FREE", "PAID"]}
    user = {
        "type": "record",
        "name": "shop.User",
        "fields": [{"name": "age", "type": "int"}, {"name": "tier", "type": tier}],
    }
    client.register_schema("user", Schema(json.dumps(user), "AVRO"))
    types = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "user": ["null", "shop.User"],
        "tags": {"type": "array", "items": "string"},
        "fees": {"type": "map", "values": "double"},
    }

    def version(label):
        fields = [{"name": name, "type": kind} for name, kind in (types | {"y": label}).items()]
        schema = json.dumps({"type": "record", "name": "Order", "fields": fields})
        return AvroSerializer(client, Schema(schema, "AVRO", [SchemaReference("shop.User", "user", 1)]), conf=options)

    versions = [version("double"), version(["null", "string", "double"])]
    return lambda i, context: versions[i % 2](ROWS[i] | {"price": Decimal(str(ROWS[i]["price"]))}, context)


def as_protobuf(client, folder, options):
    if "order_pb2" not in sys.modules:
        head = 'syntax = "proto3"; package shop;'
        (folder / "user.proto").write_text(
            f"{head} enum Tier {{ FREE = 0; PAID = 1; }} message User {{ int32 age = 1; Tier tier = 2; }}"
        )
        (folder / "order.proto").write_text(
            f'{head} import "user.proto"; import "google/protobuf/timestamp.proto";'
            'import "google/protobuf/wrappers.proto";'
            "message Other {} message Outer { message Order { google.protobuf.Timestamp at = 1;"
            " google.protobuf.DoubleValue price = 2; User user = 3; repeated string tags = 4;"
            " map<string, double> fees = 5; oneof label { double y = 6; } } }"
        )
        run(
            sys.executable,
            "-m",
            "grpc_tools.protoc",
            f"-I{folder}",
            f"--python_out={folder}",
            "user.proto",
            "order.proto",
        )
        sys.path.append(str(folder))
    order = importlib.import_module("order_pb2").Outer.Order
    serializer = ProtobufSerializer(order, client, options)
    return lambda i, context: serializer(json_format.ParseDict(PLAIN[i], order()), context)


def as_json(client, _, options):
    serializer = JSONSerializer('{"title": "Order", "type": "object"}', client, conf=options)
    return lambda i, context: serializer(PLAIN[i], context)


@pytest.fixture(scope="session")
def from_file(pipeline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    rows, job, model = folder / "rows.jsonl", folder / "job.yaml", folder / "m.model"
    rows.write_text("".join(json.dumps(row) + "\n" for row in PLAIN))
    job.write_bytes(run(pipeline, "init", rows, "--label", "y"))
    run(pipeline, "fit", rows, "-c", job, "-o", model)
    return rows, predict(pipeline, model, rows)["score"]


@pytest.mark.parametrize("serializer", [as_avro, as_protobuf, as_json])
def test_a_topic_gives_the_model_of_its_rows(pipeline, brokers, registry, from_file, tmp_path, serializer):
    topic, producer, job = Topic(brokers).create({}), Producer({"bootstrap.servers": brokers}), tmp_path / "job.yaml"
    write = serializer(SchemaRegistryClient({"url": registry}), tmp_path, SUBJECTS)
    for i in range(len(ROWS)):
        context = SerializationContext(topic.name, MessageField.VALUE)
        producer.produce(topic.name, write(i, context))
    producer.flush()
    job.write_bytes(
        run(pipeline, "init", "--topic", topic.name, "--brokers", brokers, "--registry", registry, "--label", "y")
    )
    run(pipeline, "run", "-c", job, "--until-end")
    run(pipeline, "inspect", "-c", job, "-o", tmp_path / "m.model")
    rows, want = from_file
    assert predict(pipeline, tmp_path / "m.model", rows)["score"].equals(want)
    labels = [row["y"] for row in ROWS]
    assert np.std(want - labels) < np.std(labels) / 4


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_the_package_reads_what_format_2_declares(pipeline, tmp_path, form):
    rows = [
        row
        | {
            "epoch": int(row["at"].timestamp() * 1000),
            "day": f"{1 + i % 28:02}/02/2025",
            "region": ["NA", "EU", None][i % 3],
            "flag": i % 5 // 3,
        }
        for i, row in enumerate(ROWS)
    ]
    data = {
        "label": "y",
        "flatten": True,
        "times": ["epoch"],
        "zone": "America/New_York",
        "categorical": ["region", "flag"],
        "required": ["price"],
    }
    path, job, model = tmp_path / "rows.jsonl", tmp_path / "job.yaml", tmp_path / "m.model"
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    job.write_text(json.dumps({"data": data, "mkl": {"norm": "inf"}}))
    run(pipeline, "fit", path, "-c", job, "-o", model)
    paris = dt.timezone(dt.timedelta(hours=1))
    respelt = [
        row | {"flag": bool(row["flag"]), "at": row["at"].astimezone(paris), "epoch": row["epoch"] / 1000}
        for row in rows
    ]
    got = etastream.load(model).predict(form(respelt))
    assert np.allclose(np.asarray(got["score"]), predict(pipeline, model, path)["score"], atol=2e-3)
    with pytest.raises(ValueError, match=r"data\.required"):
        etastream.load(model).predict(form([rows[0], rows[1] | {"price": None}]))


def test_strange_rows_and_offsets(from_file):
    model = etastream.load(from_file[0].parent / "m.model")
    with pytest.raises(ValueError, match="neither this nor any other"):
        model.predict([{"id": 3, "foo": 1}])
    with pytest.warns(UserWarning, match="the offsets differ"):
        model.predict([PLAIN[0] | {"at": "2025-01-01T14:00:00-05:00"}])
