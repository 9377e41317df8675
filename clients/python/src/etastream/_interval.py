"""How far a regression's errors reach."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kernels import Floats


def radius(spread: dict[str, Any] | None, coverage: float, values: Sequence[NDArray[Any]], scores: Floats) -> Floats:
    """Return half the width of each row's interval, or NaN if too few errors are known for that coverage."""
    if spread is None:
        return np.full(len(scores), math.nan)
    level = np.full(len(scores), float(spread["level"]))
    for table in spread["tables"] or []:
        x = scores if table["field"] < 0 else values[table["field"]][:, 0]
        if period := table.get("period"):
            x = x % period
        level += np.where(np.isnan(x), 0, np.take(table["entries"], np.searchsorted(table["edges"], x, "right")))
    width = float(np.interp(coverage, [0, *spread["coverages"]], [0, *spread["widths"]], right=math.nan))
    return np.asarray(width * np.exp(level))
