"""`eventrate init` infers a valid config from a file's content."""

import duckdb
import pytest
import yaml
from count_table_builders import YEARS
from counting import make_csv

from eventrate.cli.init import build_starter_config
from eventrate.config.loading import validate_settings
from eventrate.errors import Problem
from eventrate.ingest.parsing.codes import ParseCode


def test_init_identifies_count_and_exposure_among_numeric_columns(tmp_path):
    keys = [(year, code) for year in YEARS for code in (7, 8, 9)]
    rows = [
        (row_number, year, code, f"Land {code}", (year * code) % 11 + 20, 2.5, 90011 * code + year)
        for row_number, (year, code) in enumerate(keys, 1)
    ]
    path = tmp_path / "tote.csv"
    path.write_bytes(
        make_csv(",Jahr,Schlüssel,Land,Getötete,Rate,Einwohner", rows).encode("cp1252")
    )
    text, preview = build_starter_config(path, tmp_path / "config.yaml")
    config = yaml.safe_load(text)
    assert config["columns"] == {"date": "Jahr", "count": "Getötete", "exposure": "Einwohner"}
    assert config["exposure"] == {"unit": "people", "per": 100000}
    assert preview[0] == "Each row holds a count, in 'Getötete'."
    assert ["2012", str(sum(row[4] for row in rows[:3])), "used"] in map(str.split, preview)
    assert "# id:" not in text


def test_init_makes_exposure_optional_if_events_lack_it(tmp_path):
    rows = [(year, 40 + year % 7, 0 if year == 2015 else 90000 + year) for year in YEARS]
    path = tmp_path / "deaths.csv"
    path.write_text(make_csv("year,deaths,population", rows))
    text, _ = build_starter_config(path, tmp_path / "config.yaml")
    assert yaml.safe_load(text)["columns"] == {"date": "year", "count": "deaths"}
    assert '# exposure: "population"' in text
    assert "bad_rows" not in text


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_init_chooses_period_from_all_rows_of_large_file(tmp_path, name):
    path = tmp_path / name
    query = "SELECT DATE '2020-01-01' + (i // 200)::INT AS reported, i FROM range(70000) t(i)"
    duckdb.sql(f"COPY ({query}) TO '{path}'")
    text, _ = build_starter_config(path, tmp_path / "config.yaml")
    config = yaml.safe_load(text)
    assert (config["columns"], config["period"]) == ({"date": "reported"}, "month")


def test_init_rejects_unclosed_quote(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text('date,note\n2020-01-01,"' + "a" * 3_000_000)
    with pytest.raises(Problem, match="quotation mark") as raised:
        build_starter_config(path, tmp_path / "config.yaml")
    assert raised.value.code == ParseCode.HEADER_NOT_FOUND


def test_example_config_is_valid(tmp_path):
    text, _ = build_starter_config(None, tmp_path / "config.yaml")
    assert validate_settings(yaml.safe_load(text)).source == ["events.csv"]
