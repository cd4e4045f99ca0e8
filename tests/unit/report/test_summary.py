"""summary.json against its schema, and the schema against its documentation."""

import json
import re
from typing import get_args, get_type_hints, is_typeddict

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError
from support import ROOT, make_yearly_table

import eventrate
from eventrate.analysis.changes import ChangedFile, ChangedSetting, Changes, Effect, RevisedPeriod
from eventrate.report.summary import build_run_summary
from eventrate.report.summary_schema import PublishedSummary, RunSummary, Summary

YEARLY_COLUMNS = {"date": "year", "count": "n"}


def validate_summary(summary, schema):
    """Raise unless `summary` is JSON with exactly the keys, types and key order of `schema`."""
    text = json.dumps(summary, allow_nan=False)
    validated = TypeAdapter(schema).validate_json(text, strict=True, extra="forbid")
    assert list_key_paths(summary) == list_key_paths(validated)


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return [path for item in value for path in list_key_paths(item, prefix)]
    if not isinstance(value, dict):
        return []
    paths = []
    for key, item in value.items():
        paths += [prefix + key, *list_key_paths(item, f"{prefix}{key}.")]
    return paths


def collect_schema_keys(annotation):
    """Return the keys at every depth of a type annotation."""
    if not is_typeddict(annotation):
        return set().union(*map(collect_schema_keys, get_args(annotation)))
    annotations = get_type_hints(annotation)
    return set(annotations).union(*map(collect_schema_keys, annotations.values()))


def analyse_undated_table():
    table = pd.DataFrame({"n": [3, 5], "hours": [10, 12]})
    return eventrate.analyse(table, columns={"date": [], "count": "n", "exposure": "hours"})


def analyse_excluded_year():
    table = make_yearly_table([20, 25, 22, 21, 24, 90])
    return eventrate.analyse(
        table, columns=YEARLY_COLUMNS, exclude=[2011], forecast={"threshold": 30}
    )


def analyse_only_excluded_years():
    return eventrate.analyse(
        make_yearly_table([20, 25]), columns=YEARLY_COLUMNS, exclude=[2010, 2011]
    )


def analyse_trailing_gap():
    return eventrate.analyse(make_yearly_table([20, 25, 22, 0, 0]), columns=YEARLY_COLUMNS)


def analyse_treated_groups():
    rng = np.random.default_rng(0)
    means = {"north": 200, "south": 40, "east": 80, "west": 20, "central": 120, "": 30}
    tables = [make_yearly_table(rng.poisson(mean, 8), area=area) for area, mean in means.items()]
    return eventrate.analyse(
        pd.concat(tables),
        columns={"date": "year", "count": "n", "group": "area"},
        before_after={"date": 2015, "treated": ["north"]},
    )


def analyse_delayed_reports():
    rng = np.random.default_rng(0)
    as_of = pd.Timestamp("2023-06-20")
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(2700) // 3, "D")
    report_dates = dates + pd.to_timedelta(rng.geometric(0.1, len(dates)), "D")
    events = pd.DataFrame({"date": dates, "reported": report_dates})
    return eventrate.analyse(
        events[events.reported <= as_of],
        columns={"date": "date", "reported": "reported"},
        period="month",
        as_of=as_of.date(),
    )


@pytest.mark.parametrize(
    ("analyse", "expected_paths"),
    [
        (analyse_undated_table, {"constant.shape", "estimate.mean"}),
        (analyse_only_excluded_years, {"data.used"}),
        (analyse_trailing_gap, {"silence.since"}),
        (
            analyse_excluded_year,
            {
                "alerts.key",
                "constant.including.periods",
                "forecast.total.p_above_threshold",
                "moving.step.period",
                "newest.verdict",
            },
        ),
        (
            analyse_treated_groups,
            {
                "before_after.compared.expected.median",
                "before_after.controlled.drifting",
                "groups.highest.group",
                "groups.newest.unusual",
                "groups.trends.rising",
            },
        ),
        (
            analyse_delayed_reports,
            {"nowcast.newest.reported", "nowcast.record.error", "projection.record.total"},
        ),
    ],
)
def test_build_summary_conforms_to_schema(analyse, expected_paths):
    summary = analyse().summary
    validate_summary(summary, Summary)
    assert expected_paths <= set(list_key_paths(summary))


def test_schema_validation_rejects_extra_nested_key():
    summary = analyse_undated_table().summary
    summary["data"]["unexpected"] = 1
    with pytest.raises(ValidationError, match="extra_forbidden"):
        validate_summary(summary, Summary)


def test_build_run_summary_marks_first_run_as_changed():
    analysis = analyse_undated_table()
    summary = build_run_summary(analysis.context, analysis.snapshots, None)
    validate_summary(summary, RunSummary)
    assert summary == {**analysis.summary, "changed": True, "changes": None}


def test_build_run_summary_with_changes_conforms_to_schema():
    analysis = analyse_undated_table()
    changes = Changes(
        previous="0001-20270102T060000Z",
        previous_published="2027-01-02T06:00:00+00:00",
        data_changed=True,
        files=[ChangedFile("events.csv", "changed")],
        config=[ChangedSetting("interval", 0.9, 0.95)],
        code_changed=False,
        versions=[{"package": "numpy", "old": None, "new": "2.6.0"}],
        damaged=False,
        same_events=True,
        same_unit=True,
        events={"new": 2, "late": 1, "removed": 0, "redated": 0},
        periods=[RevisedPeriod("2026", None, np.float64(3), None, "used")],
        effects=[Effect("late", np.float64(0.25))],
        headline_effects=[],
        previous_summary={},
    )
    summary = build_run_summary(analysis.context, analysis.snapshots, changes)
    validate_summary(summary, RunSummary)
    assert summary["changed"] is True
    assert summary["changes"]["effects"] == [{"cause": "late", "change": 0.25}]


def test_schema_contains_every_documented_key():
    page = (ROOT / "docs" / "outputs.md").read_text()
    section = page.partition("## summary.json")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.MULTILINE)
    assert rows
    top_level = get_type_hints(PublishedSummary)
    for key_column, description in rows:
        keys = set(re.findall(r"`(\w+)`", key_column))
        assert keys <= set(top_level)
        nested_keys = set().union(*(collect_schema_keys(top_level[key]) for key in keys))
        # A description may also name a top-level key: `lead` is "moving" or "constant".
        assert set(re.findall(r"`(\w+)`", description)) <= nested_keys | set(top_level)
