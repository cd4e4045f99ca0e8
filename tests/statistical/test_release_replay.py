"""Count the Washington Post's past releases, each as of its own date.

Every eighth release is replayed, or all 1,440 if EVENTRATE_ALL_RELEASES is set.
"""

import os

import pandas as pd
import pytest
from counting import count_files
from support import POST_SEVEN

DEFAULT_RELEASE_STEP = 8
FINAL_COUNTS = dict(zip(map(str, range(2015, 2022)), POST_SEVEN, strict=True))
NEVER_REMOVED = "9999"  # sorts after every timestamp


def test_used_years_of_each_release_match_final_counts(real_data):
    history = pd.read_csv(real_data / "fatal-force/history.csv", keep_default_na=False)
    releases = pd.read_csv(real_data / "fatal-force/releases.csv").released
    added = history.added.to_numpy(str)
    removed = history.removed.replace("", NEVER_REMOVED).to_numpy(str)
    assert len(releases) == 1440
    step = 1 if "EVENTRATE_ALL_RELEASES" in os.environ else DEFAULT_RELEASE_STEP
    for release in releases[::step]:
        dates = history.date[(added <= release) & (removed > release)]
        used_counts = count_files("date\n" + "\n".join(dates), as_of=release[:10]).used
        expected_counts = {year: FINAL_COUNTS[year] for year in used_counts}
        assert used_counts == pytest.approx(expected_counts, rel=0.02), release
        # No year may stay provisional for too long: by May, every earlier year is used.
        if release[5:7] >= "05":
            earlier_years = [year for year in FINAL_COUNTS if year < release[:4]]
            assert list(used_counts) == earlier_years, release
