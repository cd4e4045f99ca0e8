"""Build summary.json, the machine-readable result of an analysis.

`summary_schema` defines its keys, and `summary_sections` builds its nested sections.
"""

from typing import cast

from eventrate.analysis.changes import Changes
from eventrate.analysis.result import to_json_value
from eventrate.download.snapshot import Snapshot
from eventrate.report import summary_sections as sections
from eventrate.report.context import ReportContext
from eventrate.report.summary_schema import Alert, DataSummary, MeanInterval, RunSummary, Summary
from eventrate.report.text import answer, check_sentences, group_sentences
from eventrate.report.text.time_sentences import describe_anomaly_test, describe_trailing_gap

OFFLINE_COPY_NOTICE = (
    "This is an offline copy: totals that came with the config. The source may have changed."
)


def build_summary(context: ReportContext, snapshots: list[Snapshot]) -> Summary:
    """Return the keys of summary.json that need no archive, as JSON-compatible values.

    Args:
        context: Settings and results of the analysis.
        snapshots: Its inputs.
    """
    results = context.results
    constant = results.posterior.constant
    moving = results.moving
    projection = results.projection
    latest_test = [results.backtest.latest_test, *results.backtest.early_anomalies][-1]
    nowcast = results.nowcast
    trailing_gap = context.trailing_gap
    before_after = results.before_after
    groups = results.groups
    is_offline_copy = any(snapshot.offline_copy for snapshot in snapshots)
    summary: Summary = {
        "name": context.settings.name,
        "answer": " ".join(answer.list_answer_texts(context)),
        "notices": _collect_notices(context, is_offline_copy),
        "alerts": _collect_alerts(context),
        "lead": results.lead,
        "unit": context.table_unit_label,
        "interval": context.settings.interval,
        "estimate": _summarise_headline_rate(context),
        "data": _summarise_data(context, is_offline_copy),
        "constant": sections.summarise_constant_rate(constant) if constant else None,
        "checks": {
            "passed": results.checks.passed,
            "failed": results.checks.failed,
            "borderline": results.checks.borderline,
        },
        "prior_conflict": results.prior.conflict,
        "moving": sections.summarise_moving_rate(moving) if moving else None,
        "recent": sections.summarise_recent(context, moving) if moving else None,
        "forecast": sections.summarise_forecast(context),
        "projection": sections.summarise_projection(projection) if projection else None,
        "newest": sections.summarise_anomaly_test(context, latest_test) if latest_test else None,
        "nowcast": sections.summarise_nowcast(context, nowcast) if nowcast else None,
        "silence": sections.summarise_trailing_gap(trailing_gap) if trailing_gap else None,
        "before_after": (
            sections.summarise_before_after(context, before_after) if before_after else None
        ),
        "groups": sections.summarise_groups(context, groups) if groups else None,
    }
    return to_json_value(summary)


def build_run_summary(
    context: ReportContext, snapshots: list[Snapshot], changes: Changes | None
) -> RunSummary:
    """Return `build_summary` with the differences from the previous run.

    Args:
        context: Settings and results of the analysis.
        snapshots: Its inputs.
        changes: Differences from the previous run, or None if this is the first run.
    """
    return {
        **build_summary(context, snapshots),
        "changed": changes.changed if changes else True,
        "changes": to_json_value(sections.summarise_changes(changes)) if changes else None,
    }


def _collect_notices(context: ReportContext, is_offline_copy: bool) -> list[str]:
    notices = [OFFLINE_COPY_NOTICE] if is_offline_copy else []
    notices += [str(notice) for notice in context.counts.notices]
    if trailing_gap := context.trailing_gap:
        notices.append(describe_trailing_gap(trailing_gap, context.settings.events))
    return notices + check_sentences.list_model_warnings(context)


def _collect_alerts(context: ReportContext) -> list[Alert]:
    """Return the alerts for the total count and for groups, in order of period."""
    results = context.results
    total_tests = [anomaly.total for anomaly in context.earlier_anomalies if anomaly.total]
    total_tests += results.backtest.unusual
    alerts: list[Alert] = [
        {
            "key": test.period,
            "period": test.period,
            "direction": test.direction,
            "message": describe_anomaly_test(test, context.interval_label),
        }
        for test in total_tests
    ]
    group_tests = [anomaly.groups for anomaly in context.earlier_anomalies if anomaly.groups]
    if results.groups and results.groups.newest:
        group_tests.append(results.groups.newest)
    for group_test in group_tests:
        alerts += cast(list[Alert], group_sentences.build_alerts(context, group_test))
    return sorted(alerts, key=lambda alert: alert["period"])


def _summarise_headline_rate(context: ReportContext) -> MeanInterval | None:
    estimate = context.results.estimate
    if estimate is None:
        return None
    return {"mean": estimate.mean, "lower": estimate.lower, "upper": estimate.upper}


def _summarise_data(context: ReportContext, is_offline_copy: bool) -> DataSummary:
    counts = context.counts
    return {
        "as_of": counts.vintage.as_of.isoformat(),
        "last_day": counts.timeline.last_day.isoformat() if counts.timeline else None,
        "period": counts.period,
        "used": len(counts.used_labels),
        "last_used": counts.used_labels[-1] if counts.used_labels else None,
        "count": counts.total_count,
        "exposure": counts.total_exposure,
        "offline_copy": is_offline_copy,
    }
