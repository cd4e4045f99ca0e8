"""The config that `eventrate init` writes gives the known counts of real files."""

import openpyxl
import pytest
import yaml
from count_table_builders import YEARS, capture_error
from counting import count_files
from support import list_days, make_event_log

from eventrate.cli.init import build_starter_config

# By file: the line to uncomment, if any, and the total count.
EXPECTED_TOTALS = {
    "fatal-force/v2-2024-04.csv": (None, 9518),
    "fatal-force/resaved-scratch-rows.csv": (None, 6728),
    "fatal-force/export-2024-12.csv": (None, 10430),
    "events/edinburgh-crashes-2018.csv": (None, 768),
    "events/nypd-shootings-2022.csv": (None, 1716),
    "events/basel-crashes.csv": (None, 10848),
    "events/boston-shootings-2025.csv": (None, 2061),
    "counts/coal.csv": (None, 191),
    "counts/pumps.csv": ("date: []", 75),
    "counts/reactor-trips.csv": ("date: []", 361),
    "counts/airlines.csv": ('count: "fatal_accidents"', 238),
    "counts/horse-kicks.csv": (None, 196),
    "counts/seatbelts.csv": ('count: "DriversKilled"', 23578),
}
# By file: the line to uncomment, if any, a period, and its published count.
PUBLISHED_COUNTS = {
    "wonder-by-sex.txt": (None, "2019", 45877),
    "wonder-by-state.txt": (None, "2019", 45877),
    "ilinet.csv": ('count: "ILITOTAL"', "2023-W02", 67720),
    "covid-world.csv": ('count: "Deaths"', "2021-03", 299672),
    "covid-german-states.csv": (None, "2023-W22", 149),
    "disasters.csv": (None, "2017", 276),
    "london-crime.csv": (None, "2018-01", 68914),
}


def count_with_inferred_config(path, chosen_line=None, **overrides):
    """If `chosen_line` is given, the config must stop a run until that line is uncommented."""
    text, _ = build_starter_config(path, path.parent / "config.yaml")
    if chosen_line:
        capture_error(path, **yaml.safe_load(text))
        assert f"# {chosen_line}" in text
        text = text.replace(f"# {chosen_line}", chosen_line, 1)
    return count_files(path, **yaml.safe_load(text) | overrides)


@pytest.mark.parametrize("name", EXPECTED_TOTALS)
def test_inferred_config_gives_known_total(real_data, name):
    chosen_line, expected = EXPECTED_TOTALS[name]
    result = count_with_inferred_config(real_data / name, chosen_line)
    assert sum(result.counts.values()) == expected
    assert result.used


@pytest.mark.parametrize("name", PUBLISHED_COUNTS)
def test_inferred_config_gives_published_count(real_data, name):
    chosen_line, period, expected = PUBLISHED_COUNTS[name]
    result = count_with_inferred_config(real_data / "tables" / name, chosen_line)
    assert result.used[period] == expected


def test_inferred_config_counts_filtered_eurostat_table(real_data):
    path = real_data / "tables/eurostat-deaths.tsv"
    result = count_with_inferred_config(path, filter={"sex": "T", "geo": "AT"})
    assert (result.used["2019-W02"], result.status["2020-W10"]) == (1710, "provisional")


def test_init_suggests_each_sheet_with_data(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About these 2 tables"])
    for name, scale in (("Deaths", 1), ("Injuries", 9)):
        sheet = workbook.create_sheet(name)
        for row in [["year", name], *([year, scale * (40 + year % 3)] for year in YEARS)]:
            sheet.append(row)
    path = tmp_path / "book.xlsx"
    workbook.save(path)
    assert count_with_inferred_config(path, '<<: {"sheet": "Injuries"').used["2013"] == 360


def test_init_then_run_produces_summary(project):
    log = make_event_log(list_days("2020-01-01", "2020-12-31"), "%d.%m.%Y")
    (project.directory / "my falls.csv").write_text(log)
    project.run_cli("init", "my falls.csv")
    project.run_cli("run", "--configfile", "config.yaml")
    project.name = "my-falls"
    assert project.read_json("summary")["data"]["count"] == 366
    assert "exists already" in project.run_cli("init", code=1)
