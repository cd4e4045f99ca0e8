import os
import shutil
import threading
from http.server import ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings
from support import Feed, Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def _skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def real_data():
    """The directory of real files, which belong to their publishers."""
    directory = os.environ.get("EVENTRATE_TEST_DATA") or _skip_or_fail(
        "EVENTRATE_TEST_DATA is not set"
    )
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def program():
    """Find a program that a test needs."""
    return lambda name: shutil.which(name) or _skip_or_fail(f"{name} is not installed")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def feed():
    """A loopback server whose answers a test controls."""
    state = Feed()
    server = ThreadingHTTPServer(("127.0.0.1", 0), state.create_handler())
    state.url = f"http://127.0.0.1:{server.server_port}/events.csv"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield state
    state.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def import_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module
