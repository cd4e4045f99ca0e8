"""The answer that opens the report: the latest count, alerts, the estimate and comparisons."""

from collections.abc import Iterable
from dataclasses import dataclass

from eventrate.analysis.backtest import AnomalyTest
from eventrate.analysis.groups.anomalies import UnusualGroups
from eventrate.report.context import ReportContext
from eventrate.report.text import (
    before_after_sentences,
    group_sentences,
    nowcast_sentences,
    recent_sentences,
    time_sentences,
)
from eventrate.report.text.filters import describe_filter
from eventrate.report.text.formatting import (
    capitalise,
    format_exact,
    format_period,
    format_period_phrase,
    join_words,
)

# Limits on alerts, so that the answer fits the first screen.
MAX_DESCRIBED_PERIODS = 3  # earlier periods with a sentence each
MAX_NAMED_PERIODS = 12  # older periods, which share one sentence
MAX_LATEST_ALERTS = 2  # the latest used period and those after it


@dataclass(frozen=True)
class Sentence:
    """One paragraph of the answer.

    Attributes:
        text: Plain text, not HTML.
        is_alert: Whether it reports an unusual count, which the page highlights.
    """

    text: str
    is_alert: bool = False


def _describe_count(context: ReportContext, count: float) -> str:
    settings = context.settings
    condition = f" where {describe_filter(settings.filter)}" if settings.filter else ""
    if count == 1:  # `settings.events` is a plural noun
        return f"the count of {settings.events}{condition} was 1"
    return f"there were {format_exact(count) if count else 'no'} {settings.events}{condition}"


def _describe_latest_count(context: ReportContext) -> str:
    counts = context.counts
    period_noun = context.period_noun
    if context.all_excluded:
        return f"The config excludes every complete {period_noun}, so there is no estimate."
    if not counts.used_labels:
        return f"No {period_noun} is usable yet, so there is no estimate."
    if not context.is_dated:
        exposure = context.format_exposure(counts.total_exposure)
        return f"In an exposure of {exposure}, {_describe_count(context, counts.total_count)}."
    period_phrase = capitalise(format_period_phrase(counts.used_labels[-1]))
    count_clause = _describe_count(context, counts.series.count[counts.series.used][-1])
    if context.results.is_record:
        count_clause += f", the most of any {period_noun} in the data"
    return f"{period_phrase}, the latest {period_noun} used, {count_clause}."


def _build_alert(subject: str, message: str) -> Sentence:
    return Sentence(f"Alert for {subject}: {message}", is_alert=True)


def _describe_anomalies(
    context: ReportContext, tests: Iterable[AnomalyTest | None], groups: UnusualGroups | None
) -> list[Sentence]:
    alerts = []
    for test in filter(None, tests):
        verdict = time_sentences.describe_anomaly_test(test, context.interval_label)
        alerts.append(_build_alert(format_period(test.period), verdict))
    if groups and (message := group_sentences.describe_unusual_groups(context, groups)):
        alerts.append(_build_alert("the groups", message))
    return alerts


def _list_alerts(context: ReportContext) -> list[Sentence]:
    """Return the alerts for earlier periods, then the latest totals, then the latest groups."""
    results = context.results
    alerts = []
    if older_anomalies := context.earlier_anomalies[:-MAX_DESCRIBED_PERIODS]:
        names = [format_period(anomaly.period) for anomaly in older_anomalies]
        subject = join_words(names, MAX_NAMED_PERIODS)
        alerts.append(_build_alert(subject, "new or revised counts are unusual."))
    for anomaly in context.earlier_anomalies[-MAX_DESCRIBED_PERIODS:]:
        alerts += _describe_anomalies(context, [anomaly.total], anomaly.groups)
    latest_tests = results.backtest.unusual[-MAX_LATEST_ALERTS:]
    latest_groups = results.groups.newest if results.groups else None
    return alerts + _describe_anomalies(context, latest_tests, latest_groups)


def _introduce_estimate(context: ReportContext) -> str:
    """Return the subject and verb of the sentence that gives the estimate."""
    used_labels = context.counts.used_labels
    if moving := context.results.moving:
        latest_label = context.counts.latest_fitted_label
        conditions = ["on the reports so far"] if latest_label != used_labels[-1] else []
        if moving.recent_leads:
            conditions.append("leaving out waves and the time of year")
        subject = f"{capitalise(' and '.join(conditions))}, the" if conditions else "The"
        if context.get_rows("nowcast"):
            return f"{subject} underlying rate {format_period_phrase(latest_label)} was"
        return f"{subject} underlying rate was"
    if not context.is_dated:
        return "The underlying rate is"
    if len(used_labels) == 1:
        return "The underlying rate was"
    # With three or more periods there would be a moving rate.
    periods = f"{format_period(used_labels[0])} and {format_period(used_labels[-1])}"
    return f"Over {periods}, the underlying rate was"


def _describe_estimate(context: ReportContext) -> str | None:
    estimate = context.results.estimate
    if not estimate:
        return None
    return (
        f"{_introduce_estimate(context)} about {context.format_rate(estimate.point_estimate)} "
        f"{context.display_unit.label} "
        f"({context.interval_label} interval {context.format_rate_interval(estimate)})."
    )


def build_answer(context: ReportContext) -> list[Sentence]:
    """Return the sentences that open the report, in order.

    Args:
        context: The results and settings.
    """
    moving = context.results.moving
    recent = (
        recent_sentences.list_recent_sentences(context) if moving and moving.recent_leads else []
    )
    findings = [
        nowcast_sentences.describe_latest_nowcast(context),
        _describe_estimate(context),
        time_sentences.describe_change(context),
        None if recent else time_sentences.describe_extreme(context),
        group_sentences.describe_treatment_effect(context)
        or before_after_sentences.describe_before_after(context),
        *group_sentences.list_answer_sentences(context),
    ]
    return [
        *(Sentence(" ".join(part)) for part in (recent[:1], recent[1:]) if part),
        Sentence(_describe_latest_count(context)),
        *_list_alerts(context),
        *(Sentence(text) for text in findings if text),
    ]


def list_answer_texts(context: ReportContext) -> list[str]:
    """Return the text of each sentence, for the `answer` key of summary.json.

    Args:
        context: The results and settings.
    """
    return [sentence.text for sentence in build_answer(context)]
