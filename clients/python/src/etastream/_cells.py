"""Reading one Python value as a model's feature."""

import datetime as dt
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from . import _text, _times

FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    length: int = 0
    lenient: bool = False


class CellError(Exception):
    """Says why a value cannot be used."""


class Instant(float):
    """Wall-clock seconds, told apart from a plain number."""


def read_cell(field: Field, value: object) -> Any:
    """Return a float for a number, time or category, a list for a vector or text, or None if it is missing."""
    value = _plain(value)
    if value is None or (isinstance(value, str) and _text.is_missing(value)):
        return None
    if field.kind == "number":
        return _number(value, field.lenient)
    if field.kind == "time":
        seconds = _times.parse_time(value) if isinstance(value, str) else value
        if seconds is None or not isinstance(value, str | Instant):
            raise _wrong_type(value, "a date or time")
        return seconds
    if field.kind == "vector":
        return _vector(value, field.length)
    if not isinstance(value, str | int | float):
        raise _wrong_type(value, "text" if field.kind == "text" else "a category")
    if field.kind == "text":
        return _text.tokenize("+Inf" if value == math.inf else _text.canonical(value))
    if not isinstance(value, str):
        _in_range(value)
    return float(_text.hash52(_text.canonical(value)))


def _plain(value: Any) -> object:
    """Reduce a value to None, bool, int, float, Instant, str or list, if it is like one of them."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Decimal):
        value = int(value) if value.as_tuple().exponent == 0 else float(value)
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, dt.date):
        return Instant(_times.wall_clock(value))
    if isinstance(value, dt.time):
        return _times.time_of_day(value)
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value
    return list(value) if isinstance(value, tuple) else value


def _number(value: object, lenient: bool) -> float | None:
    number = _text.parse_number(value) if isinstance(value, str) else value
    if isinstance(number, int | float) and not isinstance(number, Instant):
        return _in_range(number)
    if lenient:
        return None
    raise _wrong_type(value, "a number")


def _vector(value: object, length: int) -> list[float]:
    if not isinstance(value, list):
        raise _wrong_type(value, "a vector")
    elements: list[Any] = [_plain(element) for element in value]
    if any(element is not None and type(element) not in (int, float) for element in elements):
        raise _wrong_type(value, "a vector of numbers")
    if len(elements) != length:
        raise CellError(f"the vector has {len(elements)} elements, not {length}")
    return [math.nan if element is None else _in_range(element) for element in elements]


def _in_range(number: float) -> float:
    if abs(number) > FLOAT32_MAX:
        raise CellError(f"{number!s:.40} is beyond the range of float32")
    return float(number)


def _wrong_type(value: object, want: str) -> CellError:
    return CellError(f"{'a time' if isinstance(value, Instant) else format(repr(value), '.60')} is not {want}")
