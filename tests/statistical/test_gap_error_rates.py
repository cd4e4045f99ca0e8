"""The false positive rate and the power of outage detection, by simulation."""

import numpy as np
import pytest

from eventrate.aggregation.coverage import infer_log_coverage
from eventrate.aggregation.gaps import ActivePeriods
from eventrate.calendar import Calendar


def make_active_periods(daily_counts):
    days = np.flatnonzero(daily_counts)
    return ActivePeriods(Calendar("day"), days, daily_counts[days].astype(float))


@pytest.mark.parametrize("daily_rate", [0.003, 0.03, 0.5, 3, 100])
def test_complete_overdispersed_log_has_no_missing_intervals(daily_rate):
    rng = np.random.default_rng(1)
    for _ in range(60):
        active = make_active_periods(rng.poisson(daily_rate, 3650) * rng.geometric(0.7, 3650))
        coverage = infer_log_coverage(active, Calendar("year"), 9999, (None, None), is_live=False)
        assert coverage.missing_intervals == []
        assert coverage.first_row_day == active.indices[0]
        assert coverage.last_row_day == active.indices[-1]


@pytest.mark.parametrize(("daily_rate", "outage_days"), [(0.06, 365), (1, 30), (10, 3)])
def test_find_outages_detects_outage_in_poisson_log(daily_rate, outage_days):
    rng = np.random.default_rng(0)
    is_recorded = np.abs(np.arange(2600) - 1300.2) > outage_days / 2
    logs = [make_active_periods(rng.poisson(daily_rate, 2600) * is_recorded) for _ in range(40)]
    assert np.mean([len(log.find_outages()) == 1 for log in logs]) >= 0.9
