"""Feature maps, φ(x) = scale·whiteningᵀ(ψ(x) − mean).

A model folds scale and whitening into its weights once, so that a row needs only ψ.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cells import Field
from ._formats import require

Floats = NDArray[np.float64]

_POLYNOMIAL_LIMIT = 1e24


class Dense:
    """A kernel on the encoded inputs."""

    def __init__(self, row: dict[str, Any], inputs: int) -> None:
        self._type, self._bandwidth, self._nu, self._degree = row["type"], row["bandwidth"], row["nu"], row["degree"]
        self.rank: int = row["rank"]
        self._scale: float = row["scale"]
        self._columns = row["columns"] if len(row["columns"]) else np.arange(inputs)
        dim = row["dim"]
        self._projection, self._landmarks, self._frequencies = (
            row[name].astype(np.float64).reshape(-1, dim) for name in ("projection", "landmarks", "frequencies")
        )
        width = self.rank and (len(self._landmarks) or 2 * len(self._frequencies) or dim)
        self._whitening = row["whitening"].reshape(width, self.rank) if len(row["whitening"]) else None
        require(self._is_known(), f"kernel {row['kernel']!r} has an unknown type or wrong parameters")
        require(
            dim >= 1
            and ((self._columns >= 0) & (self._columns < inputs)).all()
            and len(self._columns) == (len(self._projection) or dim) >= dim
            and not (len(self._landmarks) and len(self._frequencies))
            and (self.rank == width or (self._whitening is not None and self.rank < width))
            and len(row["mean"]) in (0, width),
            f"the parts of kernel {row['kernel']!r} do not fit together",
        )
        self.mean: Floats = row["mean"].astype(np.float64) if len(row["mean"]) else np.zeros(width)

    def _is_known(self) -> bool:
        if self._type == "polynomial":
            return self._degree in range(1, 11)
        if self._type == "matern" and self._nu not in (0.5, 1.5, 2.5):
            return False
        return bool(
            self._type == "linear" or (self._type in ("gaussian", "laplacian", "matern") and self._bandwidth > 0)
        )

    def fold(self, weights: Floats) -> Floats:
        """Turn weights on φ, one column per output, into weights on ψ."""
        folded: Floats = weights if self._whitening is None else self._whitening @ weights
        return self._scale * folded

    def raw(self, inputs: Floats) -> Any:
        """Return ψ for each row."""
        x = inputs[:, self._columns]
        if len(self._projection):
            x = x @ self._projection
        if len(self._frequencies):
            angles = x @ self._frequencies.T
            return np.hstack([np.cos(angles), np.sin(angles)])
        return self._against(x, self._landmarks) if len(self._landmarks) else x

    def _against(self, x: Floats, z: Floats) -> Any:
        if self._type == "linear":
            return x @ z.T
        if self._type == "polynomial":
            return np.clip((1 + x @ z.T) ** self._degree, -_POLYNOMIAL_LIMIT, _POLYNOMIAL_LIMIT)
        if self._type == "laplacian":
            return np.exp(-sum(np.abs(x[:, [d]] - z[:, d]) for d in range(x.shape[1])) / self._bandwidth)
        squared = np.maximum((x * x).sum(1)[:, None] - 2 * x @ z.T + (z * z).sum(1), 0)
        if self._type == "gaussian":
            return np.exp(squared / (-2 * self._bandwidth**2))
        t = np.sqrt(2 * self._nu * squared) / self._bandwidth
        return (1 + (self._nu > 1) * t + (self._nu > 2) * t * t / 3) * np.exp(-t)


class Hashed:
    """A linear kernel on the buckets of a category, a text or tags."""

    def __init__(self, row: dict[str, Any], fields: Sequence[Field]) -> None:
        self.rank: int = row["rank"]
        self.field = int(row["columns"][0])
        self.mean: Floats = row["mean"].astype(np.float64)
        self._diagonal: Floats = row["scale"] * row["diagonal"].astype(np.float64)
        require(
            len(row["columns"]) == 1
            and self.field >= 0
            and fields[self.field].kind in ("category", "text", "tags")
            and self.rank == len(self._diagonal) == len(self.mean),
            f"kernel {row['kernel']!r} is not a well-formed hashed kernel",
        )

    def fold(self, weights: Floats) -> Floats:
        return self._diagonal[:, None] * weights

    def score(self, values: NDArray[Any], folded: Floats) -> Floats:
        """Return ψ·folded for each row of the field's values."""
        scores = np.zeros((len(values), folded.shape[1]))
        if values.dtype != object:
            present = ~np.isnan(values[:, 0])
            scores[present] = folded[values[present, 0].astype(np.int64) % self.rank]
            return scores
        for row, tokens in enumerate(values):
            if tokens:
                scores[row] = folded[np.array(tokens) % self.rank].sum(0) / math.sqrt(len(tokens))
        return scores
