"""Sentences about groups. A function returns None if its sentence does not apply."""

import hashlib
import re

import pandas as pd

from eventrate.analysis.groups.anomalies import UnusualGroups, get_direction
from eventrate.analysis.groups.controls import ControlledEffect
from eventrate.analysis.groups.result import GroupComparison, HighestGroup
from eventrate.analysis.groups.trends import Trends
from eventrate.report.context import ReportContext
from eventrate.report.text.before_after_sentences import describe_effect, get_inconclusive_caveat
from eventrate.report.text.formatting import (
    capitalise,
    format_change,
    format_day,
    format_exact,
    format_number,
    format_percent,
    format_period_phrase,
    format_probability,
    format_span,
    join_words,
    pluralise,
)

# Limits on the groups named in one sentence, to keep it readable.
MAX_NAMED_TRENDS = 4
MAX_NAMED_RATIOS = 2
MAX_NAMED_ANOMALIES = 2
# Further unusual groups share one alert, so that one period cannot flood the recipient.
MAX_GROUP_ALERTS = 10
# An alert's key is part of a file name, so it holds a short hash in place of the group's name.
GROUP_HASH_LENGTH = 16
# Below this probability of ranking first, a group only "may have" the highest rate.
MIN_TOP_RANK_PROBABILITY = 0.9
# From this fraction of events with no group, the answer mentions them.
MIN_REPORTED_UNKNOWN_SHARE = 0.05
# Faster annual growth (4 is +400%) suggests an outbreak, for which a yearly rate would mislead.
MAX_PRINTED_GROWTH = 4
NUMERIC_NAME = re.compile(r"[\d.+-]+")


def get_group_display_name(context: ReportContext, group: str) -> str:
    """Return a group's display name. A number is prefixed with its column, as in "district 7".

    Args:
        context: The results and settings.
        group: The group's name in the tables.
    """
    columns = context.settings.columns.groups
    return f"{columns[0]} {group}" if len(columns) == 1 and NUMERIC_NAME.fullmatch(group) else group


def _get_group_row(table: pd.DataFrame, group: str) -> pd.Series:
    return table[table.group == group].iloc[0]


def _describe_highest_rate(
    context: ReportContext, highest: HighestGroup, overall_rate: float
) -> str:
    if stratum := context.settings.columns.stratum:
        # A rate here would be mistaken for the standardised rate, which has other weights.
        ratio = format_number(highest.mean / overall_rate)
        lower = format_number(highest.lower / overall_rate)
        upper = format_number(highest.upper / overall_rate)
        estimate = f"{ratio} times the count expected from its mix of “{stratum}”"
        interval = f"{lower} to {upper}"
    else:
        estimate = f"{context.format_rate(highest.mean)} {context.display_unit.label}"
        interval = context.format_rate_interval(highest)
    return f"about {estimate} ({context.interval_label} interval {interval})"


def _describe_highest_group(
    context: ReportContext, groups: GroupComparison, highest: HighestGroup
) -> str:
    subject = get_group_display_name(context, highest.group)
    if groups.hidden:
        subject = f"Of those that are not hidden, {subject}"
    elif subject != highest.group:  # the case of the group's own name is preserved
        subject = capitalise(subject)
    has_exposure = context.counts.has_exposure
    superlative = "highest rate" if has_exposure else f"most {context.settings.events}"
    if highest.probability < MIN_TOP_RANK_PROBABILITY:
        probability = format_probability(highest.probability)
        predicate = f"may have the {superlative} (probability {probability})"
    else:
        predicate = f"has the {superlative}"
    if context.is_dated and len(context.counts.used_labels) > 1:
        predicate += f" over {context.used_span_label}"
    return f"{subject} {predicate}"


def describe_differences(context: ReportContext) -> str | None:
    """State whether the groups' rates differ, and which is the highest."""
    groups = context.results.groups
    if not groups or groups.differ is None:
        return None
    if not groups.overall:
        return f"None of the {groups.groups:,} groups had an event, so there is nothing to compare."
    opening = "Allowing for the strata, the" if context.settings.columns.stratum else "The"
    if not groups.differ:
        return f"{opening} {groups.groups:,} groups show no clear difference."
    verdict = f"{opening} {groups.groups:,} groups differ by more than chance"
    if not groups.is_dispersion_estimated:
        verdict += ", if events are independent"
    if not groups.highest:
        return f"{verdict}."
    ranking = _describe_highest_group(context, groups, groups.highest)
    estimate = _describe_highest_rate(context, groups.highest, groups.overall)
    return f"{verdict}. {ranking}: {estimate}."


def _explain_missing_ratios(context: ReportContext, reference: str) -> str:
    row = _get_group_row(context.get_table("groups"), reference)
    if row.get("hidden", False):
        return "its count is hidden"
    if not row["count"]:
        return "it had no events"
    if context.settings.columns.stratum and not row["standardised"] > 0:  # includes NaN
        return "it has no standardised rate"
    return "no other group has a rate that can be shown"


def describe_reference_ratios(context: ReportContext) -> str | None:
    """Give the rate ratios to the reference group that have the highest lower bounds."""
    groups = context.results.groups
    if not (groups and groups.reference):
        return None
    table = context.get_table("groups").dropna(subset="reference_ratio")
    table = table[table.group != groups.reference]
    if table.empty:
        reason = _explain_missing_ratios(context, groups.reference)
        return f"No ratio to {groups.reference} is given, because {reason}."
    ratios = [
        f"{format_number(row['reference_ratio'])} in "
        f"{get_group_display_name(context, row['group'])} "
        f"({context.interval_label} interval {format_number(row['reference_ratio_lower'])} "
        f"to {format_number(row['reference_ratio_upper'])})"
        for row in table.nlargest(MAX_NAMED_RATIOS, "reference_ratio_lower").to_dict("records")
    ]
    if context.settings.columns.stratum:
        measure = "standardised rate"
    else:
        measure = "rate" if context.counts.has_exposure else "count"
    reference_name = get_group_display_name(context, groups.reference)
    return f"As a multiple of that in {reference_name}, the {measure} is {join_words(ratios)}."


def _describe_trends(context: ReportContext, trends: Trends, names: list[str], verb: str) -> str:
    """List the groups in `names`, and give the growth rate of the first."""
    display_names = [get_group_display_name(context, name) for name in names]
    clause = f"the rate {verb} in {join_words(display_names, MAX_NAMED_TRENDS)}"
    if zero_span := trends.zero_runs.get(names[0]):
        # A growth rate would mislead for a site that opened or closed.
        events = context.settings.events
        return f"{clause}; {display_names[0]} had no {events} in {format_span(*zero_span)}"
    row = _get_group_row(context.get_table("groups"), names[0])
    if row.growth_upper > MAX_PRINTED_GROWTH:
        return clause
    lower, upper = sorted([abs(row.growth_lower), abs(row.growth_upper)])
    growth = (
        f"by about {format_percent(abs(row.growth))} a year "
        f"({context.interval_label} interval {format_percent(lower)} to {format_percent(upper)})"
    )
    if len(names) == 1:
        return f"{clause}, {growth}"
    return f"{clause}; in {display_names[0]}, {growth}"


def describe_rising_groups(context: ReportContext) -> str | None:
    groups = context.results.groups
    if not (groups and groups.trends):
        return None
    if not groups.trends.rising:
        subject = "no group that is shown" if groups.hidden else "no group"
        return f"Over {context.used_span_label}, {subject} had a clear rise on its own evidence."
    qualifier = " and allowing for missing labels" if groups.unknown else ""
    clause = _describe_trends(context, groups.trends, groups.trends.rising, "rose")
    return f"Over {context.used_span_label}{qualifier}, {clause}."


def describe_falling_groups(context: ReportContext) -> str | None:
    groups = context.results.groups
    if not (groups and groups.trends and groups.trends.falling):
        return None
    clause = _describe_trends(context, groups.trends, groups.trends.falling, "fell")
    return f"{capitalise(clause)}."


def _describe_trend_reversal(context: ReportContext) -> str | None:
    """Warn of Simpson's paradox: the overall rate moved one way, and the groups' the other."""
    groups = context.results.groups
    moving = context.results.moving
    if not (groups and groups.trends and moving and moving.changed and context.counts.has_exposure):
        return None
    if moving.direction == "rise":
        concordant_groups = groups.trends.rising
        discordant_groups = groups.trends.falling
        verb = "fell"
    else:
        concordant_groups = groups.trends.falling
        discordant_groups = groups.trends.rising
        verb = "rose"
    table = context.get_table("groups")
    discordant_count = table["count"][table.group.isin(discordant_groups)].sum()
    if concordant_groups or discordant_count < context.counts.total_count / 2:
        return None
    return (
        f"Yet the rate {verb} in groups that hold most of the {context.settings.events}, so the "
        f"overall {moving.direction} may come from a change in the groups' shares of the exposure."
    )


def describe_unknown_share(context: ReportContext) -> str | None:
    """Give the fraction of events with no group, at the start and at the end of the series."""
    groups = context.results.groups
    if not (groups and groups.unknown):
        return None
    share = groups.unknown
    first_span = format_span(share.first_periods[0], share.first_periods[-1])
    last_span = format_span(share.last_periods[0], share.last_periods[-1])
    return (
        f"The group is unknown for {format_percent(share.first)} of {context.settings.events} in "
        f"{first_span}, and for {format_percent(share.last)} in {last_span}."
    )


def _get_group_direction(anomalies: UnusualGroups, group: str) -> str:
    row = _get_group_row(anomalies.tables["groups_newest"], group)
    return get_direction(row.observed, row.expected)


def _describe_unusual_group(context: ReportContext, anomalies: UnusualGroups, group: str) -> str:
    row = _get_group_row(anomalies.tables["groups_newest"], group)
    qualifier = ", with no earlier events," if row.new else ""
    direction = _get_group_direction(anomalies, group)
    return (
        f"{get_group_display_name(context, group)}{qualifier} was unusually {direction}: "
        f"{format_exact(row.observed)} against about {format_number(row.expected, 2)} expected"
    )


def _describe_unnamed_groups(group_count: int, follows_named_groups: bool) -> str:
    subject = pluralise(group_count, "more group" if follows_named_groups else "group")
    return f"{subject} {'was' if group_count == 1 else 'were'} unusual"


def describe_unusual_groups(context: ReportContext, anomalies: UnusualGroups) -> str | None:
    """Name the most unusual groups in one period, and count the others."""
    named_groups = anomalies.unusual[:MAX_NAMED_ANOMALIES]
    clauses = [_describe_unusual_group(context, anomalies, group) for group in named_groups]
    unnamed_count = len(anomalies.unusual) - len(named_groups) + anomalies.unusual_hidden
    if unnamed_count:
        clauses.append(_describe_unnamed_groups(unnamed_count, bool(named_groups)))
    if not clauses:
        return None
    sentence = f"{capitalise(format_period_phrase(anomalies.period))}, {'; '.join(clauses)}."
    if anomalies.unusual_hidden:
        return f"{sentence} Small counts are hidden, so not all can be named."
    return sentence


def describe_latest_anomalies(context: ReportContext) -> str | None:
    groups = context.results.groups
    return describe_unusual_groups(context, groups.newest) if groups and groups.newest else None


def _get_shared_direction(anomalies: UnusualGroups, names: list[str]) -> str:
    """Return the direction of the groups in `names` and the suppressed groups, or "both"."""
    table = anomalies.tables["groups_newest"]
    rows = table[table.group.isin(names)]
    directions = set(map(get_direction, rows.observed, rows.expected, strict=True))
    directions |= anomalies.suppressed_directions
    return directions.pop() if len(directions) == 1 else "both"


def build_alerts(context: ReportContext, anomalies: UnusualGroups) -> list[dict[str, str]]:
    """Return an alert record for each of the most unusual groups, and one for all the others.

    Args:
        context: The results and settings.
        anomalies: The anomaly tests of every group in one period.
    """

    def build_alert(key_suffix: str, direction: str, message: str) -> dict[str, str]:
        return {
            "key": f"{anomalies.period}-group-{key_suffix}",
            "period": anomalies.period,
            "direction": direction,
            "message": f"{message}.",
        }

    alerts = [
        build_alert(
            hashlib.sha256(group.encode()).hexdigest()[:GROUP_HASH_LENGTH],
            _get_group_direction(anomalies, group),
            _describe_unusual_group(context, anomalies, group),
        )
        for group in anomalies.unusual[:MAX_GROUP_ALERTS]
    ]
    unnamed_groups = anomalies.unusual[MAX_GROUP_ALERTS:]
    if unnamed_count := len(unnamed_groups) + anomalies.unusual_hidden:
        message = _describe_unnamed_groups(unnamed_count, bool(alerts))
        if anomalies.unusual_hidden:
            message += " (small counts are hidden)"
        direction = _get_shared_direction(anomalies, unnamed_groups)
        alerts.append(build_alert("others", direction, message))
    return alerts


def compare_with_controls(context: ReportContext, effect: ControlledEffect) -> str:
    """Return a clause that compares the treated groups with the controls.

    Args:
        context: The results and settings.
        effect: The estimated treatment effect, as a rate ratio.
    """
    verdict = describe_effect(effect.ratio, effect.ratio.excludes_one)
    interval = f"{format_change(effect.lower)} to {format_change(effect.upper)}"
    return (
        f"the {pluralise(effect.treated, 'treated group')} had {verdict} "
        f"against {pluralise(effect.controls, 'control')}, allowing for regression to the mean: "
        f"{format_change(effect.median)} ({context.interval_label} interval {interval})"
    )


def describe_treatment_effect(context: ReportContext) -> str | None:
    """Give the treatment effect, if `before_after.treated` is set.

    Args:
        context: The results and settings.
    """
    before_after = context.results.before_after
    intervention = context.settings.before_after
    if not (before_after and intervention and intervention.treated):
        return None
    effect = before_after.controlled
    if not effect:
        return "The treated groups and the controls have too few events or periods to compare."
    sentence = f"From {format_day(before_after.date)}, {compare_with_controls(context, effect)}."
    return sentence + get_inconclusive_caveat(effect.ratio, effect.ratio.excludes_one)


def list_answer_sentences(context: ReportContext) -> list[str | None]:
    """Return the groups' part of the answer, except for alerts."""
    groups = context.results.groups
    if not groups:
        return []
    share = groups.unknown
    has_many_unknown = share and max(share.first, share.last) >= MIN_REPORTED_UNKNOWN_SHARE
    return [
        _describe_trend_reversal(context),
        describe_differences(context),
        describe_reference_ratios(context),
        describe_rising_groups(context) if groups.trends and groups.trends.rising else None,
        describe_unknown_share(context) if has_many_unknown else None,
    ]


def build_summary_sentences(context: ReportContext) -> dict[str, str | None]:
    """Return the `groups.sentences` section of summary.json.

    Args:
        context: The results and settings.
    """
    return {
        "highest": describe_differences(context),
        "against_reference": describe_reference_ratios(context),
        "rising": describe_rising_groups(context),
        "falling": describe_falling_groups(context),
        "unusual": describe_latest_anomalies(context),
        "unknown": describe_unknown_share(context),
    }
