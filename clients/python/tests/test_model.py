import datetime as dt
import random
import sys
import zipfile
from shutil import copytree, ignore_patterns

import etastream
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT, VECTORS, read_lines, run
from etastream._basis import Basis
from etastream._cells import CellError, Field, read_cell
from etastream._columns import read_column
from etastream._model import Model, Update


def near(value, scale=1):
    return pytest.approx(value, rel=2e-4, abs=2e-4 * max(1, abs(scale))) if isinstance(value, int | float) else value


@pytest.mark.parametrize("name", sorted(path.stem for path in VECTORS.glob("*.model")))
def test_vectors(name):
    model, vectors = etastream.load(VECTORS / f"{name}.model"), read_lines(f"{name}.jsonl")
    together = model.predict([v["input"] for v in vectors], errors="null").to_pylist()
    for vector, got in zip(vectors, together, strict=True):
        want = {column: near(value) for column, value in vector["output"].items()}
        assert got == want, vector["input"]
        row = {name: float(v) if type(v) is int and v >= 2**63 else v for name, v in vector["input"].items()}
        table = pa.table({f.name: [row.get(f.name)] for f in model.features})
        assert model.predict(table, errors="null").to_pylist()[0] == want, vector["input"]


@pytest.mark.parametrize("name", ["2/history", "2/nested", "3/history", "3/quantile", "3/poisson"])
def test_vectors_of_later_formats(name):
    model, vectors = etastream.load(VECTORS / f"../format{name}.model"), read_lines(f"../format{name}.jsonl")
    asks = {key.lower(): value for key, value in vectors[0]["asks"].items() if value}
    together = model.predict([v["input"] for v in vectors], errors="null", **asks).to_pylist()
    for vector, got in zip(vectors, together, strict=True):
        base = vector["output"].get("base") or 1  # a reason is a difference of scores of this size
        assert got == {column: near(value, base) for column, value in vector["output"].items()}, vector["input"]


def test_what_a_model_cannot_give():
    model = etastream.load(VECTORS / "nystrom.model")  # which has no reference rows and no spreads
    got = model.predict([{"a": 1, "b": 2, "c": 3}], explain=True, interval=0.9).to_pylist()[0]
    assert got["lower"] is None
    assert got["base"] == near(model.predict([{"a": None}])["score"][0].as_py())
    for asks in ({"threshold": 0.5}, {"interval": 90}):
        with pytest.raises(ValueError, match="threshold"):
            model.predict([{"a": 1}], **asks)


@pytest.mark.parametrize("kind", ["number", "time", "category", "text"])
def test_cell_vectors(kind):
    for vector in read_lines("cells.jsonl"):
        try:
            got = read_cell(Field("v", kind), vector["value"])
        except CellError:
            got = "refused"
        want = vector[kind]
        assert got == (float(want) if isinstance(want, int) else want), vector["value"]


@pytest.fixture(scope="module")
def model():
    return etastream.load(VECTORS / "columns.model")


@pytest.fixture
def rows():
    return [vector["input"] for vector in read_lines("columns.jsonl")[:12]]


def test_description():
    model = etastream.load(VECTORS / "corners.model")
    assert (model.lineage, model.version, model.labels, model.classes) == ("corners", 7, ("y",), ())
    assert model.features[2] == etastream.Feature("gappy", "number", 0)
    assert model.eta["projected"] == 0.25


def test_frames_come_back_as_they_went(model, rows):
    want = model.predict(rows)
    frame = pd.DataFrame(rows, index=range(100, 112)).rename(columns={"a": " A"}).astype({"colour": "category"})
    frame["when"] = pd.to_datetime(frame["when"])
    frame["unused"] = [object()] * len(frame)
    pd.testing.assert_frame_equal(model.predict(frame), want.to_pandas().set_axis(frame.index))
    frame = pl.DataFrame(rows).cast({"colour": pl.Categorical, "vec": pl.Array(pl.Float64, 3)})
    assert model.predict(frame).equals(pl.from_arrow(want))
    assert model.predict(frame.head(0)).schema == pl.from_arrow(want).schema
    assert model.predict(frame.to_arrow().slice(5).to_batches()[0]).num_rows == 7


def test_objects_of_mixed_types(model, rows):
    zone = dt.timezone(dt.timedelta(hours=9))
    times = [
        dt.datetime(2024, 1, 31, 6, tzinfo=zone),
        pd.Timestamp("2024-01-31 06:00Z"),
        np.datetime64("2024-01-31T06"),
    ]
    frame = pd.DataFrame(rows[:1] * 3).assign(when=times, code=[2, "2", np.float32(2)], gappy=[pd.NA, "NA", pd.NaT])
    want = model.predict([rows[0] | {"when": "2024-01-31 06:00", "code": 2, "gappy": None}])["score"][0].as_py()
    assert model.predict(frame)["score"].tolist() == pytest.approx([want] * 3)


def test_bad_input(model, rows):
    with pytest.raises(ValueError, match="there is no column 'vec'"):
        model.predict(pd.DataFrame(rows).drop(columns="vec"))
    with pytest.raises(ValueError, match="row 1, column 'a': 'many' is not a number"):
        model.predict([{}, {"a": "many"}])
    with pytest.raises(TypeError, match="not ndarray"):
        model.predict(np.zeros((2, 2)))


def test_damaged_files(tmp_path):
    data, path = (VECTORS / "corners.model").read_bytes(), tmp_path / "bad.model"
    for damaged in (b"", data[:-30], data[:900] + bytes([data[900] ^ 1]) + data[901:]):
        path.write_bytes(damaged)
        with pytest.raises(etastream.ModelError, match=r"bad\.model"):
            etastream.load(path)


def test_a_changed_byte_is_refused_or_harmless():
    with zipfile.ZipFile(VECTORS / "corners.model") as archive:
        parts = [archive.read(name) for name in ("basis.arrows", "update.arrows")]
    generator, refused = random.Random(1), 0
    for _ in range(400):
        changed = [bytearray(part) for part in parts]
        part = generator.choice(changed)
        part[generator.randrange(len(part))] ^= 1 << generator.randrange(8)
        try:
            model = Model(Basis(bytes(changed[0])), Update(bytes(changed[1])))
        except etastream.ModelError:
            refused += 1
        else:
            assert len(model.predict([{"a": 1}])) == 1
    assert refused > 50


def test_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    copytree(ROOT / "clients" / "python", source, ignore=ignore_patterns(".*", "build", "dist", "*.egg-info"))
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    script = f"""
import sys

class WithoutExtras:
    def find_spec(name, *_):
        if name in ("pandas", "polars", "confluent_kafka"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, WithoutExtras)
sys.path.insert(0, {str(site)!r})
import etastream
print(etastream.__file__, etastream.load({str(VECTORS / "binary.model")!r}).predict([dict(a=0.7, b=1, c=2)])[0][0])
"""
    assert run(sys.executable, "-c", script).decode().strip() == f"{site / 'etastream' / '__init__.py'} yes"
    assert (site / "etastream" / "py.typed").exists()


def test_an_interval_is_a_number_of_seconds():
    column = pa.array([(1, 1, 250_000_000), None], pa.month_day_nano_interval())
    np.testing.assert_array_equal(read_column(Field("wait", "number"), column).values[:, 0], [2678400.25, np.nan])
