"""`eventrate.analyse`, and through it the values in the published tables."""

import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import POST_SEVEN, ROOT, extract_text, list_days, make_event_log, make_yearly_table

import eventrate
from eventrate import analyse
from eventrate.config.errors import ConfigCode

TABLE = {"columns": {"count": "n"}}


def test_analyse_equals_workflow_run(project, monkeypatch):
    rng = np.random.default_rng(0)
    days = rng.choice(pd.date_range("2016-01-01", "2021-08-15"), 3000)
    frame = pd.DataFrame({"when": days, "area": rng.choice(["a", "=b", "NA"], 3000)})
    frame.to_csv(project.directory / "log.csv", index=False)
    config = {
        "columns": {"date": "when", "group": "area"},
        "period": "month",
        "prior": {"mean": 500, "weight": 0.1},
        "before_after": "2019-01",
    }
    project.configure(source="log.csv", **config)
    project.run()
    published = {path.stem for path in (project.latest / "tables").iterdir()}
    summary = project.read_json("summary")
    for key in ("format", "run", "changed", "changes"):
        del summary[key]
    monkeypatch.chdir(project.directory)
    before = set(project.directory.rglob("*"))
    for source in (frame, "log.csv"):
        analysis = analyse(source, name="job", **config)
        assert set(analysis.tables) == published
        for name in published:
            pd.testing.assert_frame_equal(
                analysis.tables[name], project.read_table(name), check_exact=True
            )
        assert analysis.summary == summary
    assert summary["answer"] in extract_text(analysis.to_html())
    assert set(project.directory.rglob("*")) == before
    forecast = project.read_table("forecast").query(
        "model == @summary['lead'] and period != 'total'"
    )
    assert list(analysis.forecast.quantile(0.95)) == list(forecast.upper)


def test_import_loads_no_numerical_library():
    code = "import sys, eventrate; print({'numpy', 'pandas', 'snakemake'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_tables_are_computed_on_demand():
    analysis = analyse(make_yearly_table([5, 7, 6, 9]), **TABLE)
    assert analysis.tables["posterior"]["shape"].iloc[-1] == 27.5
    assert "moving" not in vars(analysis)
    assert "groups" not in analysis.tables and "no such table" not in analysis.tables


def test_python_docs_examples_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    text = (ROOT / "docs/python.md").read_text().replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    result = doctest.DocTestRunner(optionflags=flags).run(examples)
    assert result.attempted > 5 and not result.failed


MONTHS = pd.period_range("2019-01", periods=24, freq="M")
FRAMES = {
    "periods": pd.DataFrame({"month": MONTHS, "n": range(24)}),
    "an index": pd.DataFrame({"n": range(24)}, index=MONTHS.to_timestamp()),
    "zoned": pd.DataFrame(
        {"date": MONTHS.to_timestamp().tz_localize("Asia/Tokyo"), "n": range(24)}
    ),
    "categories": pd.DataFrame({"date": pd.Categorical(MONTHS.astype(str)), "n": np.arange(24.0)}),
    "parts": pd.DataFrame(
        {"year": MONTHS.year, "month": MONTHS.month, "n": range(24)}
    ).convert_dtypes(),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_dataframe_date_types_give_same_counts(kind):
    counts = analyse(FRAMES[kind], period="month", **TABLE).tables["counts"]
    assert dict(zip(counts.period, counts["count"], strict=True)) == {
        str(month): n for n, month in enumerate(MONTHS)
    }


def test_url_and_dataframe_sources_leave_no_files(feed, tmp_path):
    feed.body = make_event_log(list_days("2019-01-01", "2020-12-31")).encode()
    people = pd.DataFrame({"year": [2019, 2020], "population": [100, 200]})
    counts = analyse(feed.url, exposure={"source": people}).tables["counts"]
    assert (list(counts["count"]), list(counts.exposure)) == ([365, 366], [100, 200])
    with pytest.raises(eventrate.Problem) as error:
        analyse(tmp_path / "absent.csv")
    assert error.value.code == ConfigCode.FILE_MISSING
    with pytest.raises(eventrate.Problem) as error:
        analyse(people, perod="year")
    assert error.value.keys == ["perod"]
    assert not any(tmp_path.iterdir())


def test_updates_and_sensitivity_match_scipy():
    tables = analyse(
        make_yearly_table(POST_SEVEN), prior={"shape": 3, "rate": 0.005}, **TABLE
    ).tables
    running = stats.gamma(3 + np.cumsum(POST_SEVEN), scale=1 / (0.005 + np.arange(1, 8)))
    columns = ["mean", "lower", "upper"]
    expected = [running.mean(), *running.interval(0.9)]
    np.testing.assert_allclose(tables["updates"][columns].T, expected, rtol=1e-9)

    total = sum(POST_SEVEN)
    (*bayesian, exact) = tables["sensitivity"][columns].to_numpy()
    priors = [(3, 0.005), (0.5, 0), (30, 0.05), (0.3, 0.0005), (1.5, 0.005), (6, 0.005)]
    for actual, (shape, rate) in zip(bayesian, priors, strict=True):
        posterior = stats.gamma(shape + total, scale=1 / (rate + 7))
        assert actual == pytest.approx([posterior.mean(), *posterior.interval(0.9)], rel=1e-9)
    garwood = stats.chi2.ppf([0.05, 0.95], [2 * total, 2 * total + 2]) / 14
    assert exact == pytest.approx([total / 7, *garwood], rel=1e-9)


def test_moving_rate_follows_known_rate():
    truth = 2000 * 1.1 ** np.arange(12)
    counts = np.random.default_rng(1).poisson(2 * truth)
    analysis = analyse(make_yearly_table(counts, km=2), columns={"count": "n", "exposure": "km"})
    table = analysis.tables["moving_rate"]
    assert list(table.period) == [str(year) for year in range(2010, 2022)]
    np.testing.assert_allclose(table["mean"], truth, rtol=0.03)
    assert ((table.lower < truth) & (truth < table.upper)).mean() >= 0.75
    assert table["mean"].iloc[-1] == pytest.approx(analysis.summary["estimate"]["mean"])


def test_group_tables_match_simulated_counts():
    rng = np.random.default_rng(2)
    rates = {"a": 50, "b": 100, "c": 200, "d": 400}
    parts = {area: rng.poisson(2 * rate, 8) for area, rate in rates.items()}
    parts["a"][-1] = 190
    frame = pd.concat(make_yearly_table(counts, area=area, km=2) for area, counts in parts.items())
    tables = analyse(frame, columns={"count": "n", "exposure": "km", "group": "area"}).tables
    for area, panel in tables["groups_over_time"].groupby("group"):
        assert list(panel.rate) == list(parts[area] / 2)
        assert list(panel.overall) == list(sum(parts.values()) / 8)
    newest = tables["groups_newest"].set_index("group").loc[list(rates)]
    assert list(newest.observed) == [counts[-1] for counts in parts.values()]
    assert list(newest.expected) == pytest.approx([2 * rate for rate in rates.values()], rel=0.1)
    assert list(newest.unusual) == [True, False, False, False]
