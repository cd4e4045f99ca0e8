"""Run the posterior predictive checks of the constant-rate model, and tabulate them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.posterior import Posterior
from eventrate.analysis.predictive_table import build_predictive_table
from eventrate.analysis.result import StageResult, Tables, create_rng
from eventrate.models.distributions import GammaMixture
from eventrate.models.predictive_checks import (
    FAMILYWISE_ERROR_RATE,
    MIN_PERIODS,
    TAIL_COUNTS,
    PredictiveCheck,
    Verdict,
    compute_expected_frequencies,
    run_checks,
)
from eventrate.series import CountSeries

CHECK_COLUMNS = ["check", "observed", "p_value", "passed", "verdict", "direction", "threshold"]
HISTOGRAM_BIN_COUNT = 30
# A rootogram is informative only if the counts are small and numerous enough for values to recur.
MAX_ROOTOGRAM_MEAN = 10
MIN_ROOTOGRAM_PERIODS = 10
# It extends a little past the largest observed count, up to a limit that keeps the bars legible.
ROOTOGRAM_MARGIN = 2
MAX_ROOTOGRAM_COUNT = 60
# Coverage below this fraction of the nominal probability is reported as a misfit.
MIN_RELATIVE_COVERAGE = 0.5


@dataclass(frozen=True)
class Checks(StageResult):
    """The result of `check_posterior`. The lists hold names of checks."""

    passed: bool | None  # whether no check failed; None if none applies
    failed: list[str]
    borderline: list[str]
    skipped: list[str]  # checks that do not apply to the data
    is_underdispersed: bool  # whether underdispersion is the only failure
    has_low_coverage: bool  # whether the predictive intervals cover far too few counts
    replicate_count: int  # number of replicated series
    familywise_error_rate: float = FAMILYWISE_ERROR_RATE
    min_periods: int = MIN_PERIODS


def check_posterior(
    counts: PeriodCounts, posterior: Posterior, interval_probability: float, seed: int
) -> Checks:
    """Test whether one constant rate describes the series.

    Args:
        counts: Count and exposure of each period.
        posterior: Result of `update_posterior`.
        interval_probability: Probability of each central predictive interval.
        seed: Seed for the replicated series.
    """
    checks: list[PredictiveCheck] = []
    tables: Tables = {}
    has_low_coverage = False
    if posterior.constant:
        gamma_posterior = posterior.constant.distribution
        rng = create_rng(seed, "checks")
        checks = run_checks(counts.series, gamma_posterior, bool(counts.timeline), rng)
        if _is_rootogram_informative(counts.series):
            tables["rootogram"] = _build_rootogram_table(counts.series, gamma_posterior)
        predictive = build_predictive_table(counts, gamma_posterior, interval_probability, rng)
        tables["posterior_predictive"] = predictive
        coverage = predictive.observed.between(predictive.lower, predictive.upper).mean()
        has_low_coverage = bool(coverage < MIN_RELATIVE_COVERAGE * interval_probability)
    tables["checks"] = pd.DataFrame(map(_build_check_row, checks), columns=CHECK_COLUMNS)
    if checks:
        histograms = map(_build_histogram_table, checks)
        tables["check_histograms"] = pd.concat(histograms, ignore_index=True)

    failures = [check for check in checks if not check.passed]
    failed_names = [check.name for check in failures]
    applied_names = {check.name for check in checks}
    return Checks(
        passed=not failures if checks else None,
        failed=failed_names,
        borderline=[check.name for check in checks if check.verdict is Verdict.BORDERLINE],
        skipped=[name for name in TAIL_COUNTS if name not in applied_names],
        is_underdispersed=failed_names == ["dispersion"] and not failures[0].is_upper_tail,
        has_low_coverage=has_low_coverage,
        replicate_count=len(checks[0].replicated) if checks else 0,
        tables=tables,
    )


def _build_check_row(check: PredictiveCheck) -> dict[str, str | float | bool]:
    return {
        "check": check.name,
        "observed": check.observed,
        "p_value": check.p_value,
        "passed": check.passed,
        "verdict": check.verdict.value,
        "direction": "high" if check.is_upper_tail else "low",
        "threshold": check.threshold,
    }


def _build_histogram_table(check: PredictiveCheck) -> pd.DataFrame:
    frequencies, edges = np.histogram(check.replicated, bins=HISTOGRAM_BIN_COUNT)
    return pd.DataFrame(
        {"check": check.name, "from": edges[:-1], "to": edges[1:], "replicates": frequencies}
    )


def _is_rootogram_informative(series: CountSeries) -> bool:
    used_counts = series.count[series.used]
    if len(used_counts) < MIN_ROOTOGRAM_PERIODS:
        return False
    return bool(used_counts.mean() <= MAX_ROOTOGRAM_MEAN)


def _build_rootogram_table(series: CountSeries, posterior: GammaMixture) -> pd.DataFrame:
    """Tabulate the observed and expected number of periods with each count."""
    used_counts = series.count[series.used]
    max_count = int(min(used_counts.max() + ROOTOGRAM_MARGIN, MAX_ROOTOGRAM_COUNT))
    # Larger counts share one overflow bin, which is not published.
    bins = np.minimum(used_counts, max_count + 1).astype(int)
    predictive = posterior.predict(series.exposure[series.used])
    return pd.DataFrame(
        {
            "count": range(max_count + 1),
            "observed": np.bincount(bins, minlength=max_count + 1)[: max_count + 1],
            "expected": compute_expected_frequencies(predictive, max_count),
        }
    )
