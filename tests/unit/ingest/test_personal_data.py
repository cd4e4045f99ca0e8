"""Columns of people's names are detected, and parsing errors quote no names."""

import pytest
from sample_log import get_parse_error

from eventrate.ingest.parsing.personal_data import PERSON_NAME


@pytest.mark.parametrize(
    "column",
    [
        "name",
        "NAME",
        "full name",
        "FullName",
        "patient_name",
        "PATIENTNAME",
        "victimName",
        "Victim's name",
        "Surname",
        "name_of_deceased",
        "officer-last-name",
        "victim.name",
        "first_name_2",
        "lname",
        "Prénom",
    ],
)
def test_person_name_matches_any_spelling(column):
    assert PERSON_NAME.occurs_in(column)


@pytest.mark.parametrize(
    "column",
    [
        "state_name",
        "agency_name",
        "disease name",
        "agency full name",
        "name of hospital",
        "county.name",
        "victim_race",
        "patient_state_name",
        "filename",
        "name of member state",
        "member_state_name",
    ],
)
def test_person_name_ignores_names_of_things(column):
    assert not PERSON_NAME.occurs_in(column)


@pytest.mark.parametrize(
    ("content", "config"),
    [
        ("Ann Example,2020-01-01,here\nBo Example,2020-01-02,there\n", {}),
        ("name,date,place\nAnn Example,2020-01-01,here\nBo Example,2020-01-02\n", {}),
        ("name,when,\nAnn Example,unknown,here\nBo Example,2020-01-02,there\n", {}),
        ("name,date\nAnn Example,2020-01-01\n", {"filter": {"name": "Zed"}}),
        ('[{"name": "Ann Example", "date": "2020-01-01"}, {"name": Bo Example', {}),
    ],
)
def test_error_messages_quote_no_names(content, config):
    assert "Example" not in str(get_parse_error(content, **config))
