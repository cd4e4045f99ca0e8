"""Compare the time of one nowcast with that of the R package baselinenowcast.

Usage: speed_late.py DATA_DIRECTORY BASELINENOWCAST_SOURCE

Both start from counts by event and report date that are already in memory, and end with the
distribution of each final count. The times are CPU seconds, as medians over the dates.
"""

import statistics
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import pandas as pd
from accuracy_late import analyse_vintage

from eventrate.analysis.completeness.provisional import mark_provisional_periods

BENCHMARK_DIRECTORY = Path(__file__).parent.resolve()
R_PREFIX = BENCHMARK_DIRECTORY / ".work/r-nowcast"
# baselinenowcast requires a maximum delay, in periods. Larger values make it slower.
MAX_DELAYS = {"mpox": 14, "post": 8, "salmonella": 10}
DATE_COUNT = 5  # evenly spaced over each series' scored dates


def install_peer(source_directory: str) -> None:
    if not R_PREFIX.exists():
        packages = ["r-base", "r-checkmate", "r-cli", "r-rlang", "r-purrr"]
        command = ["micromamba", "create", "-qyp", R_PREFIX, "-c", "conda-forge", *packages]
        subprocess.run(command, check=True)
    command = [R_PREFIX / "bin/R", "CMD", "INSTALL", source_directory]
    subprocess.run(command, check=True, capture_output=True)


def time_eventrate(data_directory: Path, series: str, period: str, dates: list[str]) -> float:
    durations = []
    for last_start in map(date.fromisoformat, dates):
        analysis = analyse_vintage(data_directory, series, period, last_start)
        start_time = time.process_time()
        counts = mark_provisional_periods(analysis.counts, analysis.settings, None, None)
        counts.reporting_delay.nowcast.interval(0.9)
        durations.append(time.process_time() - start_time)
    return statistics.median(durations)


def time_peer(data_directory: Path, series: str, period: str, dates: list[str]) -> float:
    command = [
        R_PREFIX / "bin/Rscript",
        BENCHMARK_DIRECTORY / "peers/baselinenowcast.R",
        data_directory / f"delays/{series}.csv",
        f"{period}s",
        str(MAX_DELAYS[series]),
        *dates,
    ]
    return float(subprocess.check_output(command))


def main(data_directory: Path, source_directory: str) -> None:
    install_peer(source_directory)
    print("| series | eventrate | baselinenowcast | times as fast |\n| --- | --- | --- | --- |")
    for case in pd.read_csv(data_directory / "delays/peers.csv").itertuples():
        dates = case.as_of.split()
        dates = dates[:: len(dates) // DATE_COUNT][:DATE_COUNT]
        seconds = time_eventrate(data_directory, case.series, case.period, dates)
        peer_seconds = time_peer(data_directory, case.series, case.period, dates)
        speedup = peer_seconds / seconds
        print(f"| {case.series} | {seconds:.3f} s | {peer_seconds:.2f} s | {speedup:.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
