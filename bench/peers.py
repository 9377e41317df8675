"""Other people's learners, behind small functions."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import vowpalwabbit
from sklearn.kernel_approximation import Nystroem, RBFSampler
from workload import BANDWIDTHS, MESSAGE_ROWS, Array

VW_MODELS = {"linear": "", "-q ::": "-q ::", "--nn 32": "--nn 32"}
VW_RATES = (0.1, 0.5, 2.0)


def chunks(n: int, size: int = MESSAGE_ROWS) -> Iterator[slice]:
    """Cut n rows into slices."""
    return (slice(start, start + size) for start in range(0, n, size))


def reference_features(x: Array) -> Callable[[Array], Array]:
    """Return scikit-learn's map for the reference workload's kernels, in float32."""
    maps = [
        kind(gamma=1 / (2 * bandwidth**2), n_components=256, random_state=seed).fit(x[:4096])
        for kind in (Nystroem, RBFSampler)
        for seed, bandwidth in enumerate(BANDWIDTHS)
    ]
    return lambda rows: np.hstack([m.transform(rows) for m in maps], dtype=np.float32)


def vw_lines(x: Array) -> list[str]:
    """Return rows in Vowpal Wabbit's text format, without labels."""
    return ["|x " + " ".join(f"{j}:{value:.6g}" for j, value in enumerate(row) if value) for row in x.tolist()]


def vw(options: str, classes: int = 0) -> Any:
    """Return a learner for numbers, for the classes -1 and 1, or for the classes 1 and up."""
    if classes:
        options += " --loss_function logistic" + (f" --oaa {classes}" if classes > 2 else "")
    return vowpalwabbit.Workspace(f"--quiet {options}")


def vw_settings() -> Iterator[str]:
    """Yield the settings from which Vowpal Wabbit's best is picked."""
    return (f"{model} -l {rate}" for model in VW_MODELS.values() for rate in VW_RATES)
