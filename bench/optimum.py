"""Time to a relative objective error of 1e-3 on the same features, beside adelie and skglm.

They solve the unsquared group Lasso, which has our solution at alpha = lambda·Σ‖v_j‖.
Each peer is given that alpha, and is timed at the loosest tolerance that gets there.
"""

import time
from collections.abc import Callable, Iterator

import adelie
import harness
import numpy as np
import pyarrow as pa
import workload
from harness import pipeline, table
from skglm import GroupLasso
from workload import LAMBDA, Array

ROWS = 100_000
GOAL = 1e-3
PATIENCE = 45  # seconds for one try, after which no tighter one is made

Solver = Callable[[Array, Array, list[int], float, float], Array]


def solve_adelie(x: Array, y: Array, sizes: list[int], alpha: float, tolerance: float) -> Array:
    """Follow a short path down to alpha, as adelie is meant to."""
    state = adelie.grpnet(
        x,
        adelie.glm.gaussian(y),
        groups=np.cumsum([0, *sizes[:-1]]),
        penalty=np.ones(len(sizes), x.dtype),
        lmda_path=np.array([100 * alpha, 10 * alpha, alpha], x.dtype),
        tol=tolerance,
        early_exit=False,
        progress_bar=False,
        n_threads=2,
    )
    return np.asarray(state.betas[-1].toarray().ravel())


def solve_skglm(x: Array, y: Array, sizes: list[int], alpha: float, tolerance: float) -> Array:
    """Use block coordinate descent."""
    return np.asarray(GroupLasso(groups=sizes, alpha=alpha, tol=tolerance).fit(x, y).coef_)


def optimum() -> None:
    """On 100,000 rows of the reference workload."""
    x, y = workload.reference_rows(ROWS)
    data = workload.write_arrow("optimum", workload.to_table(x, y))
    config = harness.write_config("optimum", workload.reference_config())
    model, features = harness.scratch() / "optimum.model", harness.scratch() / "features.arrow"
    ours = pipeline("fit", data, "-c", config, "--gap", GOAL, "-o", model)
    reached = harness.inspect("--model", model)["objective"]
    pipeline("fit", data, "-c", config, "--gap", GOAL / 10, "-o", model)
    best = harness.inspect("--model", model)
    making = pipeline("transform", data, "--model", model, "-o", features).seconds
    blocks = [c.combine_chunks().flatten().to_numpy().reshape(ROWS, -1) for c in pa.ipc.open_file(features).read_all()]
    sizes, phi, y = [b.shape[1] for b in blocks], np.asfortranarray(np.hstack(blocks), np.float64), y.astype(np.float64)
    predicted = np.loadtxt(pipeline("predict", data, "--model", model).output.splitlines()[1:], delimiter=",")[:, 0]
    alpha = np.sqrt(2 * LAMBDA * (best["objective"] - np.mean((predicted - y) ** 2) / 2))

    def excess(v: Array) -> float:
        omega = sum(np.linalg.norm(block) for block in np.split(v, np.cumsum(sizes[:-1])))
        return float((np.var(y - phi @ v) / 2 + LAMBDA / 2 * omega**2) / best["objective"] - 1)

    def race(name: str, solve: Solver, tolerances: tuple[float, ...]) -> tuple[object, ...]:
        solve(np.asfortranarray(phi[:500]), y[:500], sizes, 1000 * alpha, 0.1)  # so that compiling is not timed
        for tolerance in tolerances:
            start = time.perf_counter()
            v = solve(phi, y, sizes, alpha, tolerance)
            seconds = time.perf_counter() - start
            if excess(v) <= GOAL or seconds > PATIENCE:
                break
        return name, making + seconds, excess(v)

    def rows() -> Iterator[tuple[object, ...]]:
        yield "etastream, with a certificate", ours.seconds, reached / best["objective"] - 1
        yield race("adelie", solve_adelie, (1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11))
        yield race("skglm", solve_skglm, (3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5))

    title = f"{ROWS:,} rows and {phi.shape[1]:,} features; the peers' times include {making:.1f} s to make them"
    table(title, ["solver", "seconds", "relative objective error"], rows())


if __name__ == "__main__":
    harness.main(__doc__, optimum)
