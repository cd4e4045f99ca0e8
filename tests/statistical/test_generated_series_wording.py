"""For varied simulated series, the report's sentences agree with its tables and summary."""

import re

import numpy as np
import pandas as pd
import pytest
from report_support import render_header_text, render_text

from eventrate import analyse

MEAN_FUNCTIONS = {
    "zeros": lambda length: np.zeros(length),
    "rare": lambda length: np.full(length, 0.15),
    "constant": lambda length: np.full(length, 40),
    "huge": lambda length: np.full(length, 3e9),
    "rising": lambda length: np.geomspace(10, 400, length),
    "stopping": lambda length: np.where(np.arange(length) < length / 2, 300, 0),
    "spike": lambda length: np.append(np.full(length - 1, 30), 48),
}
SHAPES = list(MEAN_FUNCTIONS)
# The pandas frequency and the number of periods.
DESIGNS = [("Y", 1), ("Y", 2), ("Y", 4), ("Y", 12), ("Q", 9), ("M", 14), ("W", 30), ("D", 45)]
PERIOD_NAMES = {"Y": "year", "Q": "quarter", "M": "month", "W": "week", "D": "day"}
NUMBER = r"[\d,]+(?:\.\d+)?(?:e[+-]\d+)?"


def parse_number(text):
    return float(text.replace(",", ""))


def simulate_input(shape, seed):
    """Return a table of counts and its config."""
    rng = np.random.default_rng(seed)
    frequency, length = DESIGNS[seed % len(DESIGNS)]
    counts = rng.poisson(MEAN_FUNCTIONS[shape](length))
    starts = pd.period_range("2010-01-04", periods=length, freq=frequency).start_time
    table = pd.DataFrame({"date": starts.year if frequency == "Y" else starts, "n": counts})
    config = {"columns": {"count": "n"}, "period": PERIOD_NAMES[frequency], "as_of": "2024-01-01"}
    config["interval"] = rng.choice([0.5, 0.9, 0.99])
    if exposure_kind := rng.choice(["", "", "population", "amount"]):
        table["size"] = rng.choice([3.0, 3e8]) * rng.uniform(0.9, 1.1, length)
        config["columns"]["exposure"] = "size"
        unit = "hours" if exposure_kind == "amount" else "people"
        config["exposure"] = {"kind": exposure_kind, "unit": unit}
    if length > 3 and rng.random() < 0.4:
        config["before_after"] = starts[length // 2]
    return table, config


def assert_no_malformed_values(text):
    assert not re.search(r"\b(nan|inf|None(?!:)|per hours|per people|1 events)\b", text)
    assert not re.search(r"e[+-]\d+%|\ufffd|[+\u2212-]0%", text)


def assert_latest_count_matches_table(answer, counts):
    latest_count = counts["count"][counts.status == "used"].iloc[-1]
    match = re.search(rf"there were ({NUMBER}|no) events|count of events was (1)\b", answer)
    assert parse_number(match[2] or match[1].replace("no", "0")) == latest_count
    if "the most of any" in answer:
        assert (counts["count"] >= latest_count).sum() == 1


def assert_rate_matches_estimate(analysis, config, shape):
    summary = analysis.summary
    pattern = rf"rate was about ({NUMBER}) (.*?) \(\S+ interval ({NUMBER}) to ({NUMBER})"
    match = re.search(pattern, summary["answer"])
    rate = parse_number(match[1])
    is_per_period = config.get("exposure", {}).get("kind") != "amount"
    assert match[2].endswith(f"a {config['period']}") == is_per_period
    assert parse_number(match[3]) <= rate <= parse_number(match[4])
    if "exposure" in config:
        if 0 < summary["data"]["count"] < 1e6 and shape != "stopping":
            assert rate > 0.01  # a smaller rate should have been rescaled
    elif analysis.estimate.point_estimate == analysis.estimate.mean:
        years_per_period = summary["data"]["exposure"] / summary["data"]["used"]
        assert rate == pytest.approx(summary["estimate"]["mean"] * years_per_period, rel=0.02)


def assert_change_matches_summary(answer, moving):
    assert ("The rate has changed" in answer) == bool(moving and moving["changed"])
    if match := re.search(r"probability of a (rise|fall) is (\d+)%", answer):
        assert (match[1] == "rise") == (moving["ratio"]["median"] > 1)
        assert parse_number(match[2]) >= 75
    if match := re.search(r"is (\d+)%, and ([\d.]+)% is needed", answer):
        assert parse_number(match[1]) < parse_number(match[2])


def assert_unusual_counts_are_outside_their_ranges(text):
    pattern = rf"({NUMBER}) is unusually \w+ \([\d.]+% range: ({NUMBER}) to ({NUMBER})"
    for count, lower, upper in re.findall(pattern, text):
        assert not parse_number(lower) <= parse_number(count) <= parse_number(upper)


# The numbers of shapes and designs are coprime, so the seeds cover every combination.
@pytest.mark.parametrize("seed", range(len(SHAPES) * len(DESIGNS)))
def test_sentences_agree_with_results(seed):
    shape = SHAPES[seed % len(SHAPES)]
    table, config = simulate_input(shape, seed)
    analysis = analyse(table, **config)
    summary = analysis.summary
    answer = summary["answer"]
    text = render_text(analysis)

    assert answer in render_header_text(analysis)
    assert_no_malformed_values(text)
    assert_latest_count_matches_table(answer, analysis.tables["counts"])
    assert_rate_matches_estimate(analysis, config, shape)
    assert_change_matches_summary(answer, summary["moving"])
    assert_unusual_counts_are_outside_their_ranges(text)
    assert ("Alert for" in answer) == bool(summary["alerts"])

    used_count = summary["data"]["used"]
    assert ("too short to check" in text) == (used_count < 3)
    if config["period"] != "year" and used_count < 2 * analysis.counts.series.per_year:
        assert not re.search("pattern over the year|, a season|allowing for season", text)
        assert "seasonally adjusted" not in text or config["period"] == "day"
