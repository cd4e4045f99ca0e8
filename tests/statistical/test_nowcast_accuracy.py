"""The nowcast's coverage and scores, on simulated and on real delays."""

import sys

import numpy as np
from delayed_events import build_triangle, simulate_log
from scipy import stats
from support import ROOT

from eventrate.models.nowcast.predictive import compute_nowcast

sys.path.append(str(ROOT / "benchmarks"))
import accuracy_late


def test_intervals_cover_simulated_final_counts():
    is_covered = []
    relative_errors = []
    for seed in range(15):
        log_rate_steps = np.random.default_rng(seed).normal(0, 0.04, 80)
        log = simulate_log(40 * np.exp(np.cumsum(log_rate_steps)), seed=seed)
        nowcast = compute_nowcast(build_triangle(log, range(80)), np.arange(73, 81))
        final = log.groupby("date").size().to_numpy()[-7:]
        lower, upper = nowcast.interval(0.9)
        is_covered.extend((lower <= final) & (final <= upper))
        relative_errors.extend(nowcast.quantile(0.5) / final - 1)
        assert (nowcast.quantile(0.001) >= nowcast.reported).all()
    assert np.mean(is_covered) >= 0.85
    assert abs(np.mean(relative_errors)) < 0.04


def test_quantile_scores_beat_peers_on_real_delays(real_data):
    scores = accuracy_late.score_with_report_dates(real_data)
    assert stats.gmean(scores.ratio) <= 0.87
    assert scores.coverage.between(0.85, 0.96).all()
