"""The kinds of table that callers pass, without importing pandas or polars."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from ._text import SPACES


def _is_frame(data: object, library: str) -> bool:
    return library in sys.modules and isinstance(data, sys.modules[library].DataFrame)


def to_arrow(data: Any) -> Any:
    if _is_frame(data, "pandas"):
        return pa.Table.from_pandas(data, preserve_index=False).replace_schema_metadata()
    if isinstance(data, list | tuple):
        return pa.Table.from_struct_array(pa.array(data)) if data else pa.table({})
    if isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise TypeError(f"want a DataFrame, an Arrow table or a list of dicts, not {type(data).__name__}")


def like(data: Any, table: Any) -> Any:
    """Return an Arrow table as the same kind of frame as data."""
    if _is_frame(data, "pandas"):
        return table.to_pandas().set_axis(data.index)
    if _is_frame(data, "polars"):
        return sys.modules["polars"].from_arrow(table)
    return table


def select(data: Any, names: Sequence[str]) -> tuple[int, list[Any]]:
    """Return the number of rows and the named columns, as Arrow arrays or lists. Other columns are not touched."""
    if isinstance(data, list | tuple):
        if not all(isinstance(row, Mapping) for row in data):
            raise TypeError("each row of a list must be a dict from column name to value")
        return len(data), [[_look_up(row, name) for row in data] for name in names]
    if _is_frame(data, "pandas"):
        return len(data), [_from_pandas(data.iloc[:, _need(data.columns, name)]) for name in names]
    if _is_frame(data, "polars"):
        return len(data), [data.to_series(_need(data.columns, name)).to_arrow() for name in names]
    table = to_arrow(data)
    return len(table), [table.column(_need(table.column_names, name)) for name in names]


def _from_pandas(series: Any) -> Any:
    # Arrow would refuse objects of mixed types, and move datetimes to one zone.
    if series.dtype != object:
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            pass
    return series.tolist()


def _matches(keys: Sequence[object], name: str) -> list[int]:
    """Match exactly, or else with case and padding ignored."""
    folded = name.strip(SPACES).lower()
    exact = [i for i, key in enumerate(keys) if str(key) == name]
    return exact or [i for i, key in enumerate(keys) if str(key).strip(SPACES).lower() == folded]


def _need(keys: Sequence[object], name: str) -> int:
    found = _matches(keys, name)
    if len(found) != 1:
        raise ValueError(f"{len(found)} columns are named {name!r}" if found else f"there is no column {name!r}")
    return found[0]


def _look_up(row: Mapping[str, object], name: str) -> object:
    if name in row:
        return row[name]
    keys = list(row)
    found = _matches(keys, name)
    return row[keys[found[0]]] if len(found) == 1 else None
