"""Ways to make data, to count it in this process, and to run the whole workflow on it."""

import hashlib
import html
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from eventrate.calendar import Calendar, get_midpoints, to_day_number
from eventrate.csv_tables import from_csv
from eventrate.period_labels import PERIODS_PER_YEAR
from eventrate.series import CountSeries

ROOT = Path(__file__).parents[2]
BIN_DIRECTORY = Path(sys.executable).parent
POST_DECADE = [995, 959, 984, 992, 993, 1021, 1050, 1097, 1164, 1175]
POST_SEVEN = [994, 958, 981, 985, 999, 1020, 1054]


def make_series(counts, exposure=None, per_year=1, used=None):
    """Consecutive periods from the start of 2000."""
    length = len(counts)
    calendar = Calendar({count: name for name, count in PERIODS_PER_YEAR.items()}[per_year])
    first_period = int(calendar.get_period_index(to_day_number(date(2000, 1, 1))))
    return CountSeries(
        np.asarray(counts, float),
        np.full(length, 1 / per_year) if exposure is None else np.asarray(exposure, float),
        np.ones(length, bool) if used is None else np.asarray(used),
        get_midpoints(calendar.get_start_day(first_period + np.arange(length + 1))),
        calendar,
        first_period,
    )


def list_days(first, last, step=1):
    first = date.fromisoformat(first)
    last = date.fromisoformat(last)
    return [first + timedelta(days) for days in range(0, (last - first).days + 1, step)]


def make_event_log(days, written="%Y-%m-%d"):
    """An event log with one row for each of `days`."""
    return "id,date,place\n" + "".join(f"{i},{d:{written}},here\n" for i, d in enumerate(days))


def extract_text(page, until="</body>"):
    """A page's text. With `until="</header>"`, that of a report's first screen."""
    page = page.partition("<body>")[2].partition(until)[0]
    page = re.sub(r"<(script|details)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def make_yearly_table(counts, first=2010, **columns):
    """A table of counts by year."""
    return pd.DataFrame({"year": first + np.arange(len(counts)), "n": counts, **columns})


def wait_until(condition, timeout_seconds=10):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition not met in {timeout_seconds} s"
        time.sleep(0.02)


def is_running(pid):
    """False for a zombie too, which a container's init process may never reap."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


@dataclass
class Project:
    """A user's working directory, in which the real commands are run."""

    directory: Path
    name: str = "job"
    cores: str = "1"  # the tests share the machine, and a second process costs more in all
    environment: dict = field(default_factory=lambda: dict(os.environ))

    def configure(self, **config):
        config = json.loads(json.dumps({"name": self.name, **config}, default=str))
        (self.directory / "config.yaml").write_text(yaml.safe_dump(config))

    def build_command(self, *options):
        config = (
            ["--configfile", "config.yaml"] if (self.directory / "config.yaml").exists() else []
        )
        return [
            BIN_DIRECTORY / "snakemake",
            "-s",
            ROOT / "Snakefile",
            *config,
            "--cores",
            self.cores,
            *options,
        ]

    def call(self, command, code=0, **keywords):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(
            command,
            cwd=self.directory,
            text=True,
            timeout=200,
            env=self.environment,
            **pipes,
            **keywords,
        )
        assert done.returncode in np.atleast_1d(code), done.stdout
        assert not re.search(
            r'Traceback|File ".*", line|Warning:|met an unexpected', done.stdout
        ), done.stdout
        return done.stdout

    def run(self, *options, **keywords):
        return self.call(self.build_command(*options), **keywords)

    def run_and_list_rules(self, *options):
        """The rules that a run executes."""
        return set(re.findall(r"^(?:local)?rule (\w+):", self.run(*options), re.MULTILINE))

    def run_expecting_error(self, *options):
        """The one message of a run that must fail."""
        (message,) = re.findall("eventrate: error: (.*)", self.run(*options, code=1))
        return message

    def run_expecting_failure(self, *options):
        """The causes in status.json after a run that must fail."""
        self.run_expecting_error(*options)
        return [failure["cause"] for failure in self.status["failures"]]

    def run_cli(self, *arguments, code=0):
        return self.call([BIN_DIRECTORY / "eventrate", *arguments], code)

    @property
    def results(self):
        return self.directory / "results" / self.name

    @property
    def resources(self):
        return self.directory / "resources" / self.name

    @property
    def latest(self):
        """The stored run of which `latest` is a copy."""
        return self.results / "runs" / (self.results / "latest").resolve().name

    @property
    def runs(self):
        return sorted((self.results / "runs").iterdir())

    def read_json(self, name):
        return json.loads((self.latest / f"{name}.json").read_text())

    def read_table(self, name):
        return from_csv((self.latest / "tables" / f"{name}.csv").read_bytes())

    def read_report_text(self, until="</body>"):
        return extract_text((self.latest / "report.html").read_text(), until)

    def find_work_file(self, name):
        (path,) = (self.resources / "work").rglob(name)
        return path

    @property
    def status(self):
        return json.loads((self.results / "status.json").read_text())


def send_slowly(request, feed, chunk=b"x", chunks=10**6):
    """Answer with a chunk every 20 ms."""
    request.answer(200, {"Content-Length": len(chunk) * chunks}, b"")
    with suppress(OSError):
        for _ in range(chunks):
            request.wfile.write(chunk)
            if feed.released.wait(0.02):
                return


@dataclass
class Feed:
    body: bytes = b""
    status: int = 200
    etag: bool = True
    cut_off: bool = False
    stall: bool = False
    script: list = field(default_factory=list)  # (status, headers, body) of the first GETs
    respond: object = None  # takes the request's handler, and answers in place of all the above
    url: str = ""
    agents: list = field(default_factory=list)
    gets: list = field(default_factory=list)
    released: threading.Event = field(default_factory=threading.Event)

    def create_handler(self):
        feed = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self, status, headers, body):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def do_HEAD(self):
                self.send_response(feed.status)
                self.send_header("Content-Length", str(len(feed.body)))
                if feed.etag:
                    self.send_header("ETag", f'"{hashlib.md5(feed.body).hexdigest()}"')
                self.end_headers()

            def do_GET(self):
                feed.gets.append((self.path, self.headers.get("Authorization")))
                feed.agents.append(self.headers.get("User-Agent"))
                if feed.script:
                    return self.answer(*feed.script.pop(0))
                if feed.respond:
                    return feed.respond(self)
                if feed.stall:
                    feed.released.wait(60)
                self.do_HEAD()
                self.wfile.write(feed.body[: len(feed.body) // 2] if feed.cut_off else feed.body)

            def handle(self):
                with suppress(ConnectionError):  # the client timed out, as some tests intend
                    super().handle()

            def log_message(self, *_):
                pass

        return Handler
