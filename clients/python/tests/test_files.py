"""The job's readers against other people's: what `pipeline produce` sends is what they read."""

import datetime as dt
import json
import math
import subprocess
import uuid
from decimal import Decimal

import duckdb
import fastavro
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from test_kafka import Topic

FORMATS = ROOT.parent / "shared" / "formats"
REFUSED = {
    "alltypes_plain.bzip2.avro": "codec",
    "alltypes_plain.xz.avro": "codec",
    "hadoop_lz4_compressed.parquet": "codec",
    "non_hadoop_lz4_compressed.parquet": "codec",
    "column_chunk_key_value_metadata.parquet": "metadata",
    "datapage_v2_empty_datapage.snappy.parquet": "a page of nulls",
}
# What the job takes for times, and the other reader does not.
TIMES = {
    "date_string_col": lambda value: dt.datetime.strptime(value, "%m/%d/%y") if isinstance(value, str) else value,
    "ts_nanos": pd.Timestamp,
    "local_ts_nanos": pd.Timestamp,
}
# Columns with years beyond Python's.
FAR = {"int96_from_spark.parquet": ["a"], "nested_structs.rust.parquet": ["ul_observation_date"]}


def leaf(value):
    """Return a value as the job writes it in JSON. What it cannot use is {}."""
    if isinstance(value, dt.datetime):
        return value.isoformat(timespec="microseconds")[:26]
    if isinstance(value, dt.date):
        return leaf(dt.datetime.combine(value, dt.time()))
    if isinstance(value, dt.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, bytes):
        return value.decode() if value.decode(errors="ignore").encode() == value else {}
    if isinstance(value, Decimal | float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, list):
        items = [leaf(item) for item in value]
        kinds = {float if type(item) is int else type(item) for item in items if item is not None}
        return items if kinds <= {float} else [item for item in items if item is not None] if kinds == {str} else {}
    return {} if isinstance(value, dict) else value


def flatten(row, prefix=""):
    flat = {}
    for key, raw in row.items():
        value = TIMES[key](raw) if key in TIMES and raw is not None else raw
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{str(key).lower() if isinstance(key, bool) else key}.")
        elif leaf(value) is not None:
            flat[f"{prefix}{key}"] = leaf(value)
    return flat


def sent(pipeline, brokers, tmp_path, path):
    topic, job = Topic(brokers).create({}), tmp_path / "job.yaml"
    job.write_text(json.dumps({"name": "n", "kafka": {"brokers": [brokers], "input": topic.name, "format": "json"}}))
    done = subprocess.run([pipeline, "produce", path, "-c", job], capture_output=True, text=True, env={}, check=False)
    if done.returncode:
        return done.stderr
    rows = [json.loads(line) for message in topic.read() for line in message.value().splitlines()]
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def assert_same(got, rows):
    assert not isinstance(got, str), got
    assert len(got) == len(rows)
    for ours, theirs in zip(got, map(flatten, rows), strict=True):
        for key, want in theirs.items():
            if isinstance(want, str) and want[10:11] == "T" and len(want) == 26 and key in ours:
                ours[key] = leaf(pd.Timestamp(ours[key]).to_pydatetime())
            elif isinstance(want, float):
                theirs[key] = pytest.approx(want, rel=1e-15)
        assert ours == theirs


def pyarrow_rows(path):
    rows = pq.read_table(path, coerce_int96_timestamp_unit="us")
    dropped = FAR.get(path.name, []) + [c for c in rows.column_names if c.startswith("__index")]
    return rows.drop_columns(dropped).to_pylist(maps_as_pydicts="strict")


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/*.*")) or [None], ids=lambda path: path and path.name)
def test_public_files(pipeline, brokers, tmp_path, path):
    if not FORMATS.parent.exists():
        pytest.skip(f"no public test data: {FORMATS}")
    got = sent(pipeline, brokers, tmp_path, path)
    if path.name in REFUSED:
        assert REFUSED[path.name] in got
    elif path.suffix == ".avro":
        with path.open("rb") as file:
            assert_same(got, list(fastavro.reader(file)))
    else:
        far = FAR.get(path.name, [])
        near = [{key: value for key, value in row.items() if key.split(".")[0] not in far} for row in got]
        assert_same(near, pyarrow_rows(path))


ROWS = pa.table(
    {
        "n": pa.array([1, None, 2**60], pa.int64()),
        "small": pa.array([1, 2, 255], pa.uint8()),
        "x": [0.5, None, -1.0],
        "flag": [True, None, False],
        "name": ["é", None, ""],
        "level": pa.array(["a", "b", "a"]).dictionary_encode(),
        "price": [Decimal("1.10"), None, Decimal("-2.25")],
        "day": [dt.date(2024, 1, 31), None, dt.date(1960, 1, 1)],
        "naive": [dt.datetime(2024, 1, 31, 1, 2, 3, 4), None, None],
        "paris": pa.array([0, 1719792000000000, None], pa.timestamp("us", "Europe/Paris")),
        "vector": [[1.0, 2.0], None, [None, 4.0]],
        "tags": [["a", "b"], [], None],
        "user": [{"age": 3, "geo": {"city": "Oslo"}}, None, {"age": None, "geo": None}],
        "nothing": pa.nulls(3),
    }
)
WRITERS = {
    "pandas": lambda path: ROWS.to_pandas(integer_object_nulls=True).set_axis([5, 3, 9]).to_parquet(path),
    "polars": lambda path: pl.from_arrow(ROWS).write_parquet(path),
    "duckdb": lambda path: duckdb.from_arrow(ROWS).write_parquet(str(path)),
    "spark": lambda path: pq.write_table(ROWS, path, flavor="spark", store_schema=False),
    "pages v2": lambda path: pq.write_table(ROWS, path, data_page_version="2.0", compression="brotli"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_data_frames_write(pipeline, brokers, tmp_path, writer):
    path = tmp_path / "rows.parquet"
    WRITERS[writer](path)
    assert_same(sent(pipeline, brokers, tmp_path, path), pyarrow_rows(path))
