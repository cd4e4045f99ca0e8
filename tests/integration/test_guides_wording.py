"""Each guide's config gives the answer that the guide quotes."""

import re

import pytest
from support import ROOT

from eventrate import analyse
from eventrate.config.yaml_loading import read_config

SOURCE_BY_GUIDE = {
    "newsroom": "fatal-force/export-2024-12.csv",
    "surveillance": "delays/salmonella.csv",
    "safety": "counts/seatbelts.csv",
}


def read_guide(guide):
    return (ROOT / f"docs/guides/{guide}.md").read_text()


def read_guide_config(guide, data_directory, temporary_directory):
    """Return the guide's first YAML block, with a local file as its source."""
    path = temporary_directory / "config.yaml"
    path.write_text(re.search(r"```yaml\n(.*?)```", read_guide(guide), re.DOTALL)[1])
    return read_config(path) | {"source": data_directory / SOURCE_BY_GUIDE[guide]}


@pytest.mark.parametrize("guide", SOURCE_BY_GUIDE)
def test_guide_quotes_the_answer_of_its_config(real_data, tmp_path, guide):
    config = read_guide_config(guide, real_data, tmp_path)
    quoted_answer = " ".join(re.findall("^> (.*)", read_guide(guide), re.MULTILINE))
    assert quoted_answer == analyse(**config).summary["answer"]


def test_safety_guide_finds_no_effect_at_a_placebo_date(real_data, tmp_path):
    config = read_guide_config("safety", real_data, tmp_path) | {"before_after": "1979-02"}
    ratio = analyse(**config).summary["before_after"]["adjusted"]
    assert ratio["lower"] < 1 < ratio["upper"]
