"""What the benchmarks share: the binary, measured runs, and tables."""

import argparse
import atexit
import functools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
STREAMS = DATA.parent / "streams"
RELEASE = "b7db2d4eaa74149f0b0ebc4080b06464f615ef62"


@functools.cache
def scratch() -> Path:
    """Return a directory that is removed at exit."""
    path = Path(tempfile.mkdtemp(prefix="etastream-bench-"))
    atexit.register(shutil.rmtree, path)
    return path


@functools.cache
def binary() -> str:
    """Return $ETASTREAM_TEST_PIPELINE, or else a fresh build."""
    if path := os.environ.get("ETASTREAM_TEST_PIPELINE"):
        return path
    path = str(scratch() / "pipeline")
    subprocess.run(["go", "build", "-o", path, "./cmd/pipeline"], cwd=ROOT, check=True)
    return path


@functools.cache
def released_binary() -> str:
    """Return a build of the last release, from the repository's history."""
    tree = scratch() / "release"
    tree.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x"], cwd=tree, check=True, input=archive)
    subprocess.run(["go", "build", "-o", "pipeline", "./cmd/pipeline"], cwd=tree, check=True)
    return str(tree / "pipeline")


@dataclass(frozen=True)
class Run:
    """A finished process."""

    output: str
    log: str
    seconds: float
    cpu: float
    megabytes: float  # peak resident memory; 0 outside Linux

    @property
    def building(self) -> float:
        """The seconds that the log says went into designing bases and training them on the sample."""
        return sum(map(float, re.findall(r"(?:design|training)_seconds=([\d.]+)", self.log)))

    def test_metric(self, name: str) -> float:
        """Return a metric from the test table that fit prints."""
        return float(re.findall(rf"^{name} +(\S+)", self.output.split("test rows")[1], re.MULTILINE)[0])


def pipeline(
    *args: object, cores: int | None = None, variables: Mapping[str, str] | None = None, program: str | None = None
) -> Run:
    """Run the binary or another build of it, or stop with its error."""
    env = os.environ | ({"GOMAXPROCS": str(cores)} if cores else {}) | dict(variables or {})
    command = [program or binary(), *map(str, args)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(command, stdout=output, stderr=log, env=env)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _peak_megabytes(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
        return Run(output.read(), log.read(), seconds, ended[2].ru_utime + ended[2].ru_stime, peak)


def _peak_megabytes(pid: int) -> float:
    # A child's ru_maxrss starts at its parent's, so ask the kernel about the child itself.
    try:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0.0
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def inspect(*source: object) -> dict[str, Any]:
    """Return what `inspect --json` says of a model."""
    description: dict[str, Any] = json.loads(pipeline("inspect", "--json", *source).output)
    return description


def go_benchmark(package: str, name: str, unit: str, **variables: str) -> float:
    """Return the median of three runs of a Go benchmark's figure, on one core."""
    command = ["go", "test", "-run", "^$", "-bench", f"^Benchmark{name}$", "-cpu", "1", "-count", "3", package]
    done = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True, env=os.environ | variables)
    return statistics.median(map(float, re.findall(rf"(\S+) {re.escape(unit)}", done.stdout)))


def row_microseconds(model: Path, frame: Any, call: str) -> float:
    """Return what Predict or Explain takes in Go, on a data frame's last row."""
    row = frame.iloc[-1].to_json(date_format="iso")
    return (
        go_benchmark("./model", f"File/{call}", "ns/op", ETASTREAM_TEST_MODEL=str(model), ETASTREAM_TEST_ROW=row) / 1e3
    )


def write_config(name: str, config: Mapping[str, Any]) -> Path:
    """Write a config. JSON is YAML."""
    path = scratch() / f"{name}.yaml"
    path.write_text(json.dumps(config))
    return path


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is there."""
    names = list(header)
    print(f"\n{title}\n\n| {' | '.join(names)} |\n{'|---' * len(names)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def main(description: str | None, *parts: Callable[[], None]) -> None:
    """Run the parts of a benchmark that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(by_name)} (default: all)")
    names = parser.parse_args().parts or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no part {', '.join(sorted(unknown))}")
    print(pipeline("version").output.strip())
    for name in names:
        by_name[name]()
