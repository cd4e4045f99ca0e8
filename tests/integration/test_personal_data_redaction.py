"""People's names and email addresses are never group labels, and never appear in a message."""

import pandas as pd
import pytest
from counting import make_csv

from eventrate import Problem, analyse
from eventrate.cli.init import build_starter_config
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.codes import ParseCode

NAMES = ["Ada Quillon", "Bo Quillon", "Cy Quillon"]
EMAILS = ["ada1@quillon.example", "bo2@quillon.example", "cy3@quillon.example"]
DAYS = pd.date_range("2019-01-01", "2020-12-31").strftime("%Y-%m-%d")
for_each_personal_column = pytest.mark.parametrize(
    ("column", "values"), [("name", NAMES), ("who", EMAILS)]
)


def make_log(column, values):
    return pd.DataFrame({"date": DAYS, column: [values[i % len(values)] for i in range(len(DAYS))]})


def make_table(column, values):
    """The last value is the sum of the others."""
    rows = []
    for year in range(2010, 2020):
        counts = [100 + year % 7 * 13, 200 + year % 5 * 17]
        rows += [(year, *pair) for pair in zip(values, [*counts, sum(counts)], strict=True)]
    return pd.DataFrame(rows, columns=["year", column, "n"])


def get_redacted_error(source, **config):
    with pytest.raises(Problem) as caught:
        analyse(source, **config)
    assert "quillon" not in str(caught.value).lower()
    return caught.value


def list_suggested_keys(error):
    return [suggestion.key for suggestion in error.issue.suggestions]


@for_each_personal_column
def test_personal_group_is_rejected_until_exempted(column, values):
    frame = make_log(column, values)
    error = get_redacted_error(frame, columns={"group": column})
    assert error.code is ParseCode.PERSONAL_COLUMN
    assert [(suggestion.key, suggestion.value) for suggestion in error.issue.suggestions] == [
        ("not_personal", [column])
    ]
    analysis = analyse(frame, columns={"group": column}, not_personal=column.upper())
    assert list(analysis.counts.groups.names) == values


@for_each_personal_column
def test_personal_stratum_is_rejected(column, values):
    columns = {"count": "n", "stratum": column}
    error = get_redacted_error(make_table(column, values), columns=columns, exposure={"per_row": 1})
    assert error.code is ParseCode.PERSONAL_COLUMN
    assert error.issue.column == column
    assert str(error).startswith("columns.stratum")


def test_email_beyond_the_sample_is_rejected():
    frame = pd.concat([make_log("site", ["North"])] * 8 + [make_log("site", EMAILS)[:1]])
    assert list_suggested_keys(get_redacted_error(frame, columns={"group": "site"})) == [
        "not_personal"
    ]


def test_exposure_table_may_call_its_groups_name():
    population = pd.DataFrame({"NAME": ["Ohio", "Utah"], "population": [1000, 2000]})
    exposure = {"source": population, "columns": {"group": "NAME"}}
    frame = make_log("state_name", ["Ohio", "Utah"])
    analysis = analyse(frame, columns={"group": "state_name"}, exposure=exposure)
    assert list(analysis.counts.groups.names) == ["Ohio", "Utah"]


@for_each_personal_column
def test_filter_messages_are_redacted(column, values):
    frame = make_log(column, values)
    for rule in (values[0][:-1], "zzz", {"min": 1}):
        get_redacted_error(frame, filter={column: rule})
    (notice,) = analyse(make_log(column, ["x"]), filter={column: {"not": values[0]}}).counts.notices
    assert "quillon" not in str(notice).lower()


@for_each_personal_column
def test_rename_error_is_redacted(column, values):
    frame = make_log(column, values[:1])
    frame.loc[365:, column] = values[1]
    error = get_redacted_error(frame, filter={column: values[0]})
    assert list_suggested_keys(error) == ["not_personal", "not_renamed"]


@for_each_personal_column
def test_totals_error_is_redacted(column, values):
    frame = make_table(column, values)
    error = get_redacted_error(frame, columns={"count": "n"})
    assert list_suggested_keys(error) == ["not_personal", "add_up"]
    with pytest.raises(AmbiguousInputError, match=values[-1]):
        analyse(frame, columns={"count": "n"}, not_personal=column)


@pytest.mark.parametrize("value", ["quillon", "Ada Quillon 3rd", EMAILS[0]])
def test_invalid_field_is_redacted(value):
    frame = make_log("name", NAMES)
    frame.loc[5, "date"] = value
    assert list_suggested_keys(get_redacted_error(frame)) == ["bad_rows"]


@pytest.mark.parametrize("values", [NAMES, EMAILS])
def test_first_row_of_headerless_file_is_not_listed(tmp_path, values):
    path = tmp_path / "events.csv"
    rows = make_log("who", values).to_numpy().tolist()
    path.write_text(make_csv(f"undated,{values[0]}", rows))
    assert "header" in str(get_redacted_error(path))


@for_each_personal_column
@pytest.mark.parametrize("make_frame", [make_log, make_table])
def test_init_neither_suggests_nor_prints_personal_column(tmp_path, make_frame, column, values):
    path = tmp_path / "events.csv"
    make_frame(column, values).to_csv(path, index=False)
    config, lines = build_starter_config(path, tmp_path / "config.yaml")
    assert "group:" not in config
    assert "quillon" not in (config + "".join(lines)).lower()
