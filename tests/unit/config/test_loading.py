from datetime import date
from pathlib import Path

import pytest
from support import ROOT

from eventrate import urls
from eventrate.config import AggregationSettings
from eventrate.config.errors import ConfigCode, InvalidSettingError
from eventrate.config.loading import (
    ConfigLayer,
    load_configs,
    read_config_layers,
    validate_settings,
)
from eventrate.config.reference import format_settings_table
from eventrate.config.yaml_loading import read_overrides
from eventrate.errors import Problem


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ({"shape": 3, "rate": "1/200"}, (3, 0.005)),
        ({"shape": "3", "rate": "5e-3"}, (3, 0.005)),
        ({"shape": 3, "scale": 200}, (3, 0.005)),
        ({"mean": 600, "weight": "1/200"}, (3, 0.005)),
        ({"range": [163.538289, 1259.158724]}, (3, 0.005)),  # R's qgamma at 5% and 95%
        ("Jeffreys", (0.5, 0)),
    ],
)
def test_prior_forms_give_same_gamma(prior, expected):
    settings = validate_settings({"source": "a.csv", "prior": prior})
    assert settings.prior.shape_and_rate == pytest.approx(expected)
    assert validate_settings(settings.to_public_dict()).prior == settings.prior


@pytest.mark.parametrize(
    ("config", "expected_key"),
    [
        ({"prior": {"shape": 3, "beta": 200}}, "prior"),
        ({"prior": {"shape": 3, "rate": 1, "scale": 1}}, "prior"),
        ({"prior": {"shape": 3}}, "prior"),
        ({"prior": {"shape": -3, "rate": 1}}, "prior.shape"),
        ({"prior": {"shape": 3, "rate": "1/0"}}, "prior.rate"),
        ({"prior": {"shape": float("nan"), "rate": 1}}, "prior.shape"),
        ({"prior": {"range": [5, 1]}}, "prior"),
        ({"interval": 90}, "interval"),
        ({"exlude": [2022]}, "exlude"),
        ({"exclude": ["2021-13"]}, "exclude"),
        ({"period": "decade"}, "period"),
        ({"name": "../up"}, "name"),
        ({"as_of": 2022}, "as_of"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"columns": {"exposure": "km"}}, ""),
        ({"window": {"start": 2020, "end": 2019}}, "window"),
    ],
)
def test_invalid_setting_is_named(config, expected_key):
    with pytest.raises(InvalidSettingError) as error:
        validate_settings({"source": "a.csv", **config})
    assert error.value.keys == [expected_key]


@pytest.mark.parametrize(
    ("config", "expected_text"),
    [
        ({"interval": 90}, "interval: Input should be less than 1 (got '90')"),
        ({"exlude": [2022]}, "did you mean exclude"),
        ({"prior": {"shape": 3, "beta": 200}}, "`beta` is the rate in some textbooks"),
        ({"columns": {"exposure": "km"}}, "columns.exposure: needs columns.count"),
    ],
)
def test_invalid_setting_wording(config, expected_text):
    with pytest.raises(InvalidSettingError) as error:
        validate_settings({"source": "a.csv", **config})
    assert expected_text in str(error.value)


def load_file(file, *words):
    return load_configs(
        [*read_config_layers([file]), ConfigLayer(read_overrides(words), Path.cwd())]
    )


def load_text(directory, text, *words):
    (directory / "job.yaml").write_text(text)
    return load_file(directory / "job.yaml", *words)


def test_command_line_overrides_file():
    def load_default_settings(*words):
        return load_file(ROOT / "config/config.yaml", *words)["shootings"].settings

    actual = load_default_settings(
        "offline=true", "as_of=2022-01-26", "prior={shape: 5}", "exclude=2020.10"
    )
    assert (actual.offline, actual.as_of, actual.exclude) == (True, date(2022, 1, 26), ["2020.10"])
    assert actual.prior.shape_and_rate == (5, 0.005)
    assert load_default_settings("prior={mean: 2, weight: 3}").prior.shape_and_rate == (6, 3)
    assert load_default_settings("exclude=").exclude == []


def test_user_config_inherits_nothing_from_default(tmp_path):
    (tmp_path / "my falls.yaml").write_text("source: falls.csv\nexclude:\n")
    config = load_file(tmp_path / "my falls.yaml")["my_falls"]
    assert config.settings == validate_settings({"source": "falls.csv", "name": "my_falls"})
    assert config.directories == {"source": tmp_path}


def test_values_stay_as_typed(tmp_path):
    typed = ["06", "02134", "1.10", "12:30", "NO", "1e3", "2020-01-01", "0x1F", "1_000"]
    text = f"source: a.csv\nfilter: {{2020: [{', '.join(typed)}]}}\nexclude: 2020.10\nseed: 010"
    settings = load_text(tmp_path, text)["job"].settings
    assert (settings.filter, settings.exclude, settings.seed) == ({"2020": typed}, ["2020.10"], 10)


@pytest.mark.parametrize(
    ("text", "expected_code"),
    [
        (
            "source: a\nperiod: year\nperiod: day",
            ConfigCode.DUPLICATE_KEY,
        ),
        ("source: a\nfilter: {sex: F, sex: M}", ConfigCode.DUPLICATE_KEY),
        ("source: [https://ann:SECRET@a\nperiod: day", ConfigCode.INVALID_YAML),
        ("- source", ConfigCode.NOT_A_MAPPING),
        ("source: a\nanalyses: [one, two]", ConfigCode.INVALID_ANALYSES),
        ("source: a\nanalyses: {../up: {}}", ConfigCode.INVALID_NAME),
    ],
)
def test_malformed_config_is_rejected_without_secrets(tmp_path, text, expected_code):
    with pytest.raises(Problem) as error:
        load_text(tmp_path, text)
    assert error.value.code == expected_code
    assert "SECRET" not in str(error.value)


def test_analyses_inherit_top_level_settings(tmp_path):
    text = """
    source: a.csv
    columns: {date: when}
    period: month
    analyses:
      whole:
      by-area: {columns: {group: area}, period: week, interval: 0.8}
      broken: {period: decade}
    """
    actual = load_text(tmp_path, text, "interval=0.5")
    whole = actual["whole"].settings
    by_area = actual["by-area"].settings
    assert (whole.name, whole.period, whole.columns.group) == ("whole", "month", None)
    assert (by_area.period, by_area.columns.date, by_area.interval) == ("week", ["when"], 0.5)
    assert actual["broken"].keys == ["period"]


@pytest.mark.parametrize(
    "url",
    [
        "https://ann:SECRET@example.org/a.csv",
        "https://ann:SE/CRET@example.org/a.csv",
        "https://SECRET@example.org:8080/a.csv",
        "https://example.org/a.csv?year=2020&anything=SECRET",
        "https://example.org/a.csv?SECRET#SECRET",
        "https://example.org/s/SECRET0123456789abcdefgh/a.csv",
    ],
)
def test_redact_removes_url_secrets(url):
    redacted = urls.redact(f"see {url} now")
    assert "CRET" not in redacted and "example.org" in redacted and "a.csv" in redacted


def test_settings_table_in_docs_is_current():
    assert format_settings_table() in (ROOT / "docs/config.md").read_text(), "run: make docs"


def test_rule_params_omit_secrets_of_exposure_url():
    exposure = {"source": "https://example.org/people.csv?key=SECRET"}
    settings = validate_settings({"source": "a.csv", "exposure": exposure})
    params = settings.restrict_to(AggregationSettings)
    assert params.exposure.source and "SECRET" not in repr(params)
