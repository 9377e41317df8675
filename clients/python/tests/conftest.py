import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
VECTORS = ROOT / "schemas" / "testdata" / "format1"
PATIENCE = 60


def read_lines(name):
    return [json.loads(line) for line in (VECTORS / name).read_bytes().splitlines()]


def free_address():
    with socket.socket() as s:
        s.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{s.getsockname()[1]}"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "nothing happened"
        time.sleep(0.02)


def run(*args):
    # The binary reads ETASTREAM_* as config, and the tests' own variables are none.
    env = {key: value for key, value in os.environ.items() if not key.startswith("ETASTREAM_")}
    done = subprocess.run(list(map(str, args)), capture_output=True, env=env, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture(scope="session")
def pipeline(tmp_path_factory):
    if path := os.environ.get("ETASTREAM_TEST_PIPELINE"):
        return path
    path = tmp_path_factory.mktemp("bin") / "pipeline"
    run("go", "build", "-C", ROOT, "-o", path, "./cmd/pipeline")
    return path


class Broker:
    """`pipeline broker`, for the length of a with block."""

    def __init__(self, pipeline, address):
        self.command, self.address = [pipeline, "broker", "--listen", address], address

    def __enter__(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        assert any("broker ready" in line for line in self.process.stderr)
        return self.address

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()


@pytest.fixture(scope="session")
def brokers(request):
    if address := os.environ.get("ETASTREAM_TEST_BROKER"):
        yield address
    else:
        with Broker(request.getfixturevalue("pipeline"), free_address()) as address:
            yield address
