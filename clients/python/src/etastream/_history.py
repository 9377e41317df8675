"""What happened before to each key, and the features that are read from it."""

import dataclasses
import datetime as dt
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cells import Field
from ._columns import read_column
from ._formats import require
from ._kernels import Floats
from ._times import zone_of

_HOUR = "$hour"
_SHRINKAGE = 2
_HEADER = np.dtype([("words", "<u4"), ("clock", "<f8")])


class Plan:
    """A basis's description of its history."""

    def __init__(self, spec: dict[str, Any], time: Field) -> None:
        self.spec, self.time = spec, dataclasses.replace(time, optional=True)
        self.keys = [[str(column) for column in key] for key in spec["keys"]]
        self.numbers = [str(column) for column in spec.get("numbers", [])]
        self.half_lives = [float(life) for life in spec["half_lives"]]
        self.outcomes, self.number_life = int(spec["outcomes"]), int(spec.get("number_life", 0))
        self.features = [
            (int(f["key"]), str(f["statistic"]), int(f.get("half_life", 0)), int(f.get("of", 0)))
            for f in spec["features"]
        ]
        ranges = {"label": self.outcomes, "count": 1, "since": 1, "relative": len(self.numbers)}
        lives = len(self.half_lives)
        sound = all(0 <= k < len(self.keys) and 0 <= h < lives and 0 <= of < ranges[s] for k, s, h, of in self.features)
        sound = sound and self.keys[0] == [] and 0 <= self.number_life < lives <= 6 and 0 < self.outcomes <= 8
        require(sound and min(self.half_lives) >= 0, "the history's description is malformed")
        self.record = np.dtype(
            [
                ("decayed_to", "<f8"),
                ("last_event", "<f8"),
                ("sums", "<f4", (lives, 2 + self.outcomes)),
                ("numbers", "<f4", (len(self.numbers), 2)),
            ]
        )
        parts = dict.fromkeys(column for key in self.keys for column in key if column != _HOUR)
        self.columns = [self.time, *(Field(n, "number") for n in self.numbers), *(Field(n, "category") for n in parts)]

    def sources(self, feature: int) -> list[str]:
        """Return the columns that a feature speaks of."""
        key, statistic, _, of = self.features[feature]
        columns = [self.time.name if column == _HOUR else column for column in self.keys[key] or [_HOUR]]
        return [*columns, self.numbers[of]] if statistic == "relative" else columns


class History:
    """The records of all keys. Pages may come on one thread while others read."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._clock, self._lock = plan, 0.0, threading.Lock()
        self._places: dict[int, int] = {}
        self._free: list[int] = []
        self._records = np.zeros(1, plan.record)  # the first stands for every unknown key
        self._records["last_event"] = -math.inf

    def apply(self, page: bytes) -> None:
        entry = np.dtype([("key", "<u8"), ("record", self.plan.record)])
        fits = len(page) % entry.itemsize == _HEADER.itemsize
        header = np.frombuffer(page, _HEADER, 1)[0] if fits else None
        require(header is not None and 4 * header["words"] == entry.itemsize - 8, "a page does not fit the model")
        entries = np.frombuffer(page, entry, offset=_HEADER.itemsize)
        gone = np.isnan(entries["record"]["decayed_to"])
        with self._lock:
            self._clock = float(np.frombuffer(page, _HEADER, 1)["clock"][0])
            self._free += filter(None, (self._places.pop(key, 0) for key in entries["key"][gone].tolist()))
            places = [self._place(key) for key in entries["key"][~gone].tolist()]
            if (needed := max(places, default=0) + 1) > len(self._records):
                self._records = np.resize(self._records, needed * 5 // 4)
            self._records[places] = entries["record"][~gone]

    def _place(self, key: int) -> int:
        if key not in self._places:
            self._places[key] = self._free.pop() if self._free else len(self._places) + 1
        return self._places[key]

    def features(self, column: Callable[[str], Any]) -> Floats:
        """Return each row's features, given the rows' raw columns by name."""
        plan = self.plan
        wall, now = _times(plan.time, column(plan.time.name))
        values = {(f.name, f.kind): read_column(f, column(f.name)).values[:, 0] for f in plan.columns[1:]}
        values[_HOUR, "category"] = np.floor(wall / 3600) % 24
        keys = [_hash(k, [values[part, "category"] for part in key], len(now)) for k, key in enumerate(plan.keys)]
        with self._lock:
            now = np.where(np.isnan(now), self._clock, now)
            records = [self._records[[self._places.get(key, 0) for key in hashes.tolist()]] for hashes in keys]
        stream, out = records[0]["sums"][:, -1].astype(float), np.empty((len(now), len(plan.features)), np.float32)
        with np.errstate(all="ignore"):
            for i, (key, statistic, life, of) in enumerate(plan.features):
                record = records[key]
                kept = np.exp2(-np.maximum(now - record["decayed_to"], 0) / (plan.half_lives[life] or math.inf))
                sums = kept[:, None] * record["sums"][:, life]
                if statistic == "label":
                    prior = stream[:, 2 + of] / stream[:, 1]
                    out[:, i] = (sums[:, 2 + of] + _SHRINKAGE * prior) / (sums[:, 1] + _SHRINKAGE)
                elif statistic == "count":
                    out[:, i] = np.log1p(sums[:, 0])
                elif statistic == "since":
                    longest = 8 * (plan.half_lives[plan.number_life] or 1e8)
                    out[:, i] = np.log1p(np.clip(now - record["last_event"], 0, longest))
                else:
                    x = values[plan.numbers[of], "number"].astype(np.float32)
                    mean = record["numbers"][:, of, 1].astype(float) / record["numbers"][:, of, 0]
                    out[:, i] = np.nan_to_num((x - mean) / (np.abs(x) + np.abs(mean)))
        return out.astype(float)


def _times(field: Field, column: Any) -> tuple[Floats, Floats]:
    """Return the wall clocks and the instants."""
    wall = read_column(field, column).values[:, 0]
    instants = read_column(dataclasses.replace(field, zone="UTC"), column).values[:, 0].copy()
    if field.zone:  # a time without an offset is in that zone
        local = (instants == wall) & (np.abs(wall) < 3e10)
        quarters, index = np.unique(wall[local] // 900, return_inverse=True)
        clocks = (dt.datetime(1970, 1, 1, tzinfo=zone_of(field.zone)) + dt.timedelta(0, 900 * q) for q in quarters)
        instants[local] -= np.array([(clock.utcoffset() or dt.timedelta()).total_seconds() for clock in clocks])[index]
    return wall, instants


def _hash(number: int, parts: list[Floats], rows: int) -> NDArray[np.uint64]:
    """Return each row's key, or 0 where a part is missing."""
    key, missing = np.full(rows, number + 1, np.uint64), np.zeros(rows, bool)
    for part in parts:
        missing |= np.isnan(part)
        key = _mix(_mix(key) + np.nan_to_num(part).astype(np.uint64) + np.uint64(1))
    key[missing] = 0
    return key


def _mix(h: NDArray[np.uint64]) -> NDArray[np.uint64]:
    h = h * np.uint64(0x9E3779B97F4A7C15)
    return h ^ (h >> np.uint64(32))
