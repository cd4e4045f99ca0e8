"""Sentences about the predictive checks, and warnings that qualify the answer."""

from eventrate.report.context import ReportContext
from eventrate.report.text.formatting import format_number, format_percent, join_words, pluralise

# By the `check` and `direction` columns of the `checks` table.
FAILURE_DESCRIPTIONS = {
    ("dispersion", "high"): "they vary more than chance would make them",
    ("dispersion", "low"): "they vary less than chance would make them",
    ("trend", "high"): "the later ones are higher on average",
    ("trend", "low"): "the later ones are lower on average",
    ("lag1", "high"): "highs and lows come in runs",
    ("lag1", "low"): "highs and lows alternate",
    ("extremes", "high"): "at least one is far from the rest",
}
# Keeps the sentence short enough for the first screen.
MAX_HEADLINE_FAILURES = 2


def describe_failures(context: ReportContext, for_headline: bool = False) -> str | None:
    """List the failed posterior predictive checks, or return None if there are none.

    Args:
        context: The results and settings.
        for_headline: Shorten the list, and report a trend only if the moving rate has changed.
            One outlier can fail the trend check, but the moving rate is robust to it.
    """
    failed_rows = [row for row in context.get_rows("checks") if not row.passed]
    if for_headline:
        moving = context.results.moving
        if not (moving and moving.changed):
            failed_rows = [row for row in failed_rows if row.check != "trend"]
        failed_rows = failed_rows[:MAX_HEADLINE_FAILURES]
    if not failed_rows:
        return None
    clauses = [FAILURE_DESCRIPTIONS[row.check, row.direction] for row in failed_rows]
    return f"One rate doesn't describe these {context.period_noun}s: {join_words(clauses)}."


def describe_verdict(context: ReportContext) -> str:
    """State whether a constant rate fits.

    The checks can pass while the fitted rate is wrong, so the predictive band is considered too.
    """
    checks = context.results.checks
    if not checks.passed:
        return "Overall, the constant rate fails."
    if not checks.has_low_coverage:
        return "Overall, the constant rate passes."
    verdict = "The counts could share one rate, but most lie outside the band of the fitted one"
    if context.results.prior.conflict:
        return f"{verdict}, which the prior has pulled away from them."
    return f"{verdict}."


def _describe_unchecked_fit(context: ReportContext) -> str:
    groups = context.results.groups
    period_count = len(context.counts.used_labels)
    periods = pluralise(period_count, context.period_noun)
    if context.results.checks.has_low_coverage and period_count > 1:
        return (
            f"The {periods} do not fit this one rate, and the record is too short to check why. "
            "The rate above is an average, and its interval is too narrow."
        )
    if not context.is_dated and groups and groups.hidden:
        periods += " once the hidden ones are taken together"
    return (
        f"With only {periods}, the record is too short to check. "
        "The interval assumes that events are independent, and is too narrow if they are not."
    )


def _get_fit_warning(context: ReportContext) -> str | None:
    results = context.results
    checks = results.checks
    if results.posterior.constant and checks.passed is None:
        return _describe_unchecked_fit(context)
    if checks.is_underdispersed:
        return (
            "The counts vary less than chance would make them. They may be capped, smoothed or "
            "not independent."
        )
    if checks.failed and not results.moving:
        failures = describe_failures(context)
        return f"{failures} The rate above is an average, and its interval is too narrow."
    return None


def _get_prior_warning(context: ReportContext) -> str | None:
    results = context.results
    constant = results.posterior.constant
    if not (constant and results.prior.conflict):
        return None
    prior_mean = results.prior.shape / results.prior.rate
    prior_weight = results.moving.fit.prior_weight if results.moving else constant.prior_weight
    return (
        f"The data conflict with the prior, a guess of {format_number(prior_mean)} "
        f"{context.table_unit_label}, "
        f"which carries {format_percent(prior_weight)} of the weight in this answer."
    )


def list_model_warnings(context: ReportContext) -> list[str]:
    """Return the notices about model fit and prior-data conflict.

    Args:
        context: The results and settings.
    """
    return list(filter(None, [_get_fit_warning(context), _get_prior_warning(context)]))
