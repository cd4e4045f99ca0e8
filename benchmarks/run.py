"""Time eventrate and its peers as separate processes, and check that their results agree."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import inputs
import numpy as np
import pandas as pd

BENCHMARK_DIRECTORY = Path(__file__).parent.resolve()
WORK_DIRECTORY = BENCHMARK_DIRECTORY / ".work"
PEER_DIRECTORY = BENCHMARK_DIRECTORY / "peers"
EVENTRATE = Path(sys.executable).with_name("eventrate")
SNAKEMAKE = Path(sys.executable).with_name("snakemake")
PEER_PYTHON = WORK_DIRECTORY / "python/bin/python"
RSCRIPT = WORK_DIRECTORY / "r/bin/Rscript"
# Bytecode caching is enabled, as it is for users. R finds pandoc on PATH.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
}
ENVIRONMENT["PATH"] += f":{RSCRIPT.parent}"
RUN_COMMAND = [EVENTRATE, "run", "--configfile", "config.yaml"]
ANALYSE_SCRIPT = (
    "import eventrate, json; analysis = eventrate.analyse(**json.load(open('config.yaml')))"
)
OUTPUT_DIRECTORIES = ("results", "resources", ".snakemake")

# Relative tolerances between eventrate's results and its peers'.
CLOSED_FORM_TOLERANCE = 1e-9
MONTE_CARLO_TOLERANCE = 0.002
# PyMC fits one Gamma distribution with no outlier component, so outlying groups differ more. The
# tolerance applies to this quantile of the groups' relative differences.
GROUP_MEAN_TOLERANCE = 0.04
GROUP_DIFFERENCE_QUANTILE = 0.9
# (prior shape + events) / (prior rate + years), for the prior and data of peers/warm.py.
EXPECTED_POSTERIOR_MEAN = 10_433 / 10.005


@dataclass
class BenchmarkCase:
    """A command and its measurements.

    Args:
        name: The first column of its row in the printed table.
        command: The program and its arguments.
        directory: The working directory.
        cold_start: Whether OUTPUT_DIRECTORIES are deleted before each run.
        baselines: The cases to which its speed is compared.
        durations: The wall-clock seconds of each run.
        peak_megabytes: The peak resident memory of the largest process in the last run.
        stdout: The output of the last run.
    """

    name: str
    command: Sequence[str | Path]
    directory: Path
    _: KW_ONLY
    cold_start: bool = False
    baselines: Sequence[BenchmarkCase] = ()
    durations: list[float] = field(default_factory=list)
    peak_megabytes: int = 0
    stdout: str = ""

    def run_command(self) -> None:
        if self.cold_start:
            for name in OUTPUT_DIRECTORIES:
                shutil.rmtree(self.directory / name, ignore_errors=True)
        memory_path = WORK_DIRECTORY / "memory"
        command = ["time", "-f", "%M", "-o", memory_path, *self.command]
        start_time = time.perf_counter()
        process = subprocess.run(
            command, cwd=self.directory, env=ENVIRONMENT, capture_output=True, text=True
        )
        self.durations.append(time.perf_counter() - start_time)
        if process.returncode:
            sys.exit(
                f"{self.name} exited with status {process.returncode}:\n"
                f"{process.stdout}{process.stderr}"
            )
        self.peak_megabytes = int(memory_path.read_text()) // 1000
        self.stdout = process.stdout

    def format_row(self) -> str:
        """Return a Markdown table row of medians, which exclude the warm-up run."""
        durations = np.array(self.durations[1:])
        speedups = ", ".join(
            f"{np.median(baseline.durations[1:] / durations):.2f} x {baseline.name}"
            for baseline in self.baselines
        )
        return (
            f"| {self.name} | {np.median(durations):.2f} | {self.peak_megabytes:,} | {speedups} |"
        )


class SilentRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def install_peers() -> None:
    if not RSCRIPT.exists():
        packages = ["r-base", "r-tidyverse", "r-posterior", "r-rmarkdown", "pandoc"]
        subprocess.run(
            ["micromamba", "create", "-qyp", WORK_DIRECTORY / "r", "-c", "conda-forge", *packages],
            check=True,
        )
    if not PEER_PYTHON.exists():
        requirements_path = PEER_DIRECTORY / "requirements.txt"
        # nutpie has no wheel for Python 3.15.
        create = ["micromamba", "create", "-qyp", WORK_DIRECTORY / "python", "-c", "conda-forge"]
        subprocess.run([*create, "python=3.14", "pip"], check=True)
        subprocess.run([PEER_PYTHON, "-m", "pip", "install", "-qr", requirements_path], check=True)


def measure_cases(*cases: BenchmarkCase, round_count: int) -> None:
    """Run one warm-up round and `round_count` measured rounds, then print a row for each case.

    The cases are interleaved, so that variation in the machine's speed affects all alike.
    """
    for _ in range(1 + round_count):
        for case in cases:
            case.run_command()
    for case in cases:
        print(case.format_row(), flush=True)


def create_project(name: str, **config: object) -> Path:
    """Return an emptied directory, with a config.yaml if `config` is given."""
    directory = WORK_DIRECTORY / name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    if config:
        (directory / "config.yaml").write_text(json.dumps({"name": "job", **config}, default=str))
    return directory


def create_init_case(log_path: Path, directory: Path) -> BenchmarkCase:
    command = ["sh", "-c", 'rm -f c.yaml; "$0" init "$1" -o c.yaml', EVENTRATE, log_path]
    return BenchmarkCase("`eventrate init`", command, directory)


def create_cold_run_case(
    name: str, directory: Path, baselines: Sequence[BenchmarkCase] = ()
) -> BenchmarkCase:
    return BenchmarkCase(name, RUN_COMMAND, directory, cold_start=True, baselines=baselines)


def start_file_server(directory: Path) -> str:
    """Serve `directory` on a loopback port until the process exits, and return the base URL."""
    handler = partial(SilentRequestHandler, directory=str(directory))
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def benchmark_default_analysis() -> None:
    """Compare the default analysis, from download to report, with R Markdown and PyMC."""
    log_path = inputs.write_decade_log(WORK_DIRECTORY)
    url = f"{start_file_server(WORK_DIRECTORY)}/{log_path.name}"
    directory = create_project("default")
    shutil.copy(PEER_DIRECTORY / "report.Rmd", directory)
    r_script = f'rmarkdown::render("report.Rmd", params = list(url = "{url}"), quiet = TRUE)'
    r_markdown = BenchmarkCase("R Markdown", [RSCRIPT, "-e", r_script], directory)
    pymc = BenchmarkCase("PyMC", [PEER_PYTHON, PEER_DIRECTORY / "pymc_constant.py", url], directory)
    options = ["--cores", "all", "--config", f"source={url}"]
    commands = {
        "snakemake": [SNAKEMAKE, "-s", inputs.REPOSITORY_ROOT / "Snakefile", *options],
        "eventrate run": [EVENTRATE, "run", *options],
    }
    cases = [pymc, r_markdown]
    for name, command in commands.items():
        cases += [
            BenchmarkCase(
                f"`{name}`, from scratch",
                command,
                directory,
                cold_start=True,
                baselines=[r_markdown, pymc],
            ),
            BenchmarkCase(f"`{name}`, nothing new", command, directory, baselines=[r_markdown]),
        ]
    for subcommand in ("verify", "reproduce"):
        cases.append(BenchmarkCase(f"`eventrate {subcommand}`", [EVENTRATE, subcommand], directory))
    measure_cases(*cases, create_init_case(log_path, directory), round_count=9)

    summary = json.loads((directory / "results/shootings/latest/summary.json").read_text())
    eventrate_mean = summary["constant"]["mean"]
    r_mean = float((directory / "answer.txt").read_text())
    pymc_mean = float(pymc.stdout.split()[-1])
    np.testing.assert_allclose(r_mean, eventrate_mean, rtol=CLOSED_FORM_TOLERANCE)
    np.testing.assert_allclose(pymc_mean, eventrate_mean, rtol=MONTE_CARLO_TOLERANCE)


def benchmark_warm_fit() -> None:
    """Time a fit to ten yearly counts, in a process that has already completed one fit."""
    durations = {}
    for library, python in (("pymc", PEER_PYTHON), ("eventrate", sys.executable)):
        command = [python, PEER_DIRECTORY / "warm.py", library, inputs.YEARLY_TOTALS_PATH]
        process = subprocess.run(
            command, env=ENVIRONMENT, capture_output=True, text=True, check=True
        )
        durations[library], mean = map(float, process.stdout.split()[-2:])
        np.testing.assert_allclose(mean, EXPECTED_POSTERIOR_MEAN, rtol=MONTE_CARLO_TOLERANCE)
    speedup = durations["pymc"] / durations["eventrate"]
    print(f"| ten counts, PyMC's fit, warm | {durations['pymc']:.2f} | | |")
    print(
        f"| ten counts, `analyse`, warm | {durations['eventrate']:.3f} | | {speedup:.1f} x PyMC |"
    )


def benchmark_many_periods() -> None:
    """Compare daily and weekly analyses with a yearly one."""
    log_path = inputs.write_event_log(WORK_DIRECTORY, row_count=10_000)
    weekly_path = inputs.write_weekly_groups(WORK_DIRECTORY, group_count=140, year_count=8)
    daily_directory = create_project("days", source=log_path, period="day")
    weekly_directory = create_project(
        "weeks", source=weekly_path, period="week", columns={"count": "n", "group": "area"}
    )
    yearly = create_cold_run_case("ten years by year", create_project("years", source=log_path))
    measure_cases(
        yearly,
        create_cold_run_case("ten years by day", daily_directory, [yearly]),
        create_cold_run_case("140 groups by week for 8 years", weekly_directory, [yearly]),
        round_count=5,
    )
    century_path = inputs.write_event_log(
        WORK_DIRECTORY, row_count=100_000, day_count=10 * inputs.DAYS_PER_DECADE
    )
    century_directory = create_project("days", source=century_path, period="day")
    measure_cases(create_cold_run_case("a hundred years by day", century_directory), round_count=1)


def benchmark_many_rows() -> None:
    """Compare the aggregation of ten million rows with pandas, Polars and DuckDB."""
    log_path = inputs.write_event_log(WORK_DIRECTORY, row_count=10_000_000)
    columns = {"group": "state"}
    directory = create_project("rows", source=log_path, columns=columns)
    id_directory = create_project("ids", source=log_path, columns=columns | {"id": "id"})
    daily_directory = create_project("counts", source=log_path, columns=columns, period="day")
    peer_script = PEER_DIRECTORY / "count_rows.py"
    peers = [
        BenchmarkCase(library, [PEER_PYTHON, peer_script, library, log_path], directory)
        for library in ("pandas", "polars", "duckdb")
    ]
    # Prints the same checksum as peers/count_rows.py.
    checksum_script = (
        "counts = analysis.counts.groups.count.astype(int); "
        "print((counts > 0).sum(), (counts**2).sum())"
    )
    aggregation = BenchmarkCase(
        "10 million rows, `analyse` to its counts",
        [sys.executable, "-c", f"{ANALYSE_SCRIPT}; {checksum_script}"],
        daily_directory,
        baselines=peers,
    )
    measure_cases(
        *peers,
        create_cold_run_case("10 million rows, whole run", directory, peers),
        create_cold_run_case("10 million rows, whole run with ids", id_directory, peers),
        aggregation,
        BenchmarkCase("10 million rows, nothing new", RUN_COMMAND, directory),
        create_init_case(log_path, directory),
        round_count=5,
    )
    assert {peer.stdout for peer in peers} == {aggregation.stdout}


def benchmark_many_groups() -> None:
    """Compare the partial pooling of thousands of groups with PyMC."""
    columns = {name: name for name in ("group", "count", "exposure")}
    table_path = inputs.write_group_table(WORK_DIRECTORY, group_count=3_000)
    large_table_path = inputs.write_group_table(WORK_DIRECTORY, group_count=30_000)
    directory = create_project("groups", source=table_path, columns=columns)
    large_directory = create_project("more-groups", source=large_table_path, columns=columns)
    pymc_command = [PEER_PYTHON, PEER_DIRECTORY / "pymc_groups.py", table_path]
    pymc = BenchmarkCase("3,000 groups, PyMC", pymc_command, directory)
    api_command = [sys.executable, "-c", f"{ANALYSE_SCRIPT}; analysis.tables['groups']"]
    measure_cases(
        pymc,
        create_cold_run_case("3,000 groups, whole run", directory, [pymc]),
        BenchmarkCase("3,000 groups, `analyse`", api_command, directory, baselines=[pymc]),
        create_cold_run_case("30,000 groups, whole run", large_directory),
        round_count=3,
    )
    pymc_table = pd.read_csv(directory / "answer.csv", index_col="group")
    eventrate_table = pd.read_csv(
        directory / "results/job/latest/tables/groups.csv", index_col="group"
    )
    relative_differences = (pymc_table["mean"] / eventrate_table["mean"] - 1).abs()
    assert relative_differences.quantile(GROUP_DIFFERENCE_QUANTILE) < GROUP_MEAN_TOLERANCE


BENCHMARKS: dict[str, Callable[[], None]] = {
    "default": benchmark_default_analysis,
    "warm": benchmark_warm_fit,
    "periods": benchmark_many_periods,
    "rows": benchmark_many_rows,
    "groups": benchmark_many_groups,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(BENCHMARKS), help="default: all")
    names = parser.parse_args().names or list(BENCHMARKS)
    WORK_DIRECTORY.mkdir(exist_ok=True)
    install_peers()
    print("| work | seconds | peak MB | speed |\n| --- | ---: | ---: | --- |")
    for name in names:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
