"""What each input format costs: the reference workload's rows, with everything on auto."""

import io
import json
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cluster
import fastavro
import harness
import pyarrow.parquet as pq
import workload
from harness import pipeline, table, write_config
from workload import reference_rows, reference_tables

SHORT, LONG = 500_000, 2_000_000
NAMES = [*(f"x{j}" for j in range(workload.COLUMNS)), "y"]
AVRO = {"type": "record", "name": "Row", "fields": [{"name": name, "type": "float"} for name in NAMES]}
PROTO = f'syntax = "proto3"; message Row {{ {" ".join(f"float {n} = {i + 1};" for i, n in enumerate(NAMES))} }}'


def as_json(row: list[float]) -> bytes:
    """Return a row as a JSON object, with six digits."""
    return ("{" + ",".join(f'"{name}":{value:.6g}' for name, value in zip(NAMES, row, strict=True)) + "}").encode()


def as_avro(row: list[float], schema: Any = fastavro.parse_schema(AVRO)) -> bytes:  # noqa: B008
    """Return a row as an Avro record."""
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, dict(zip(NAMES, row, strict=True)))
    return out.getvalue()


def as_protobuf(row: list[float]) -> bytes:
    """Return a row as a Protobuf message."""
    tags = [bytes([i << 3 | 5]) if i < 16 else bytes([i << 3 | 5, 1]) for i in range(1, len(row) + 1)]
    return b"".join(tag + struct.pack("<f", value) for tag, value in zip(tags, row, strict=True))


def schema_file(name: str, text: str) -> str:
    """Write a schema, and return its path."""
    path = harness.scratch() / name
    path.write_text(text)
    return str(path)


def steady_cpu(send: Callable[[str, int, int], None], kafka: dict[str, str]) -> float:
    """Return the rows per CPU-second of a job, past its start-up and first bases."""
    topic, seconds = cluster.new_topic(), []
    for start, end in ((0, SHORT), (SHORT, LONG)):
        send(topic, start, end)
        job = cluster.job(topic, {"data": {"label": "y"}, "kafka": kafka})
        seconds.append(pipeline("run", "-c", job, "--until-end").cpu)
    return (LONG - SHORT) / (seconds[1] - seconds[0])


def messages() -> None:
    """One row a message, beside Arrow batches."""
    x, y = reference_rows(LONG)

    def singly(encode: Callable[[list[float]], bytes]) -> Callable[[str, int, int], None]:
        return lambda topic, start, end: cluster.send_values(
            topic, ((None, encode([*x[i].tolist(), float(y[i])])) for i in range(start, end))
        )

    batches = steady_cpu(lambda topic, start, end: cluster.send(topic, [workload.to_table(x, y)[start:end]]), {})

    def rows() -> Iterator[tuple[object, ...]]:
        yield "Arrow, 1,024 rows a message", batches, 1.0
        for encode, kafka in (
            (as_json, {"format": "json"}),
            (as_avro, {"format": "avro", "schema_file": schema_file("row.avsc", json.dumps(AVRO))}),
            (as_protobuf, {"format": "protobuf", "schema_file": schema_file("row.proto", PROTO)}),
        ):
            speed = steady_cpu(singly(encode), kafka)
            yield kafka["format"], speed, speed / batches

    table("Messages, in steady state", ["format", "rows per CPU-second", "of Arrow's"], rows())


def files() -> None:
    """Parquet beside an Arrow file, through a model that costs next to nothing."""
    config = write_config("linear", {"data": {"label": "y"}, "kernels": [{"type": "linear"}], "mkl": {"lambda": 1e-4}})

    def rows() -> Iterator[tuple[object, ...]]:
        for n in (LONG, 10 * LONG):
            arrow, parquet = workload.write_arrow("rows", *reference_tables(n)), harness.scratch() / "rows.parquet"
            with pq.ParquetWriter(parquet, next(reference_tables(1)).schema) as writer:
                for part in reference_tables(n):
                    writer.write_table(part)
            for path in map(Path, (arrow, parquet)):
                run = pipeline("fit", path, "-c", config, cores=1)
                yield path.suffix, n, 1e9 * run.cpu / n, round(run.megabytes)

    table("Files", ["format", "rows", "CPU ns a row", "MB"], rows())


if __name__ == "__main__":
    harness.main(__doc__, messages, files)
