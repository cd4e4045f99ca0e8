"""Build each section of summary.json from its result. `summary_schema` documents the keys."""

from types import SimpleNamespace
from typing import cast

from eventrate.analysis.backtest import AnomalyTest
from eventrate.analysis.before_after import BeforeAfter
from eventrate.analysis.changes import Changes, Effect
from eventrate.analysis.excess import Counterfactual
from eventrate.analysis.groups.anomalies import UnusualGroups
from eventrate.analysis.groups.controls import ControlledEffect
from eventrate.analysis.groups.result import GroupComparison, HighestGroup
from eventrate.analysis.groups.trends import Trends, UnknownShare
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.nowcast import Nowcast
from eventrate.analysis.posterior import ConstantRate, GammaEstimate
from eventrate.analysis.projection import EarlierYear, Projection
from eventrate.analysis.recent import Window, WindowComparison
from eventrate.analysis.result import Estimate, MedianEstimate
from eventrate.analysis.trailing_gap import TrailingGap
from eventrate.models.nowcast.backtest import NowcastBacktest
from eventrate.models.rate_ratio import RateRatio
from eventrate.report import summary_schema as schema
from eventrate.report.context import ReportContext
from eventrate.report.text import group_sentences, nowcast_sentences
from eventrate.report.text.recent_sentences import list_recent_sentences
from eventrate.report.text.time_sentences import describe_anomaly_test


def _summarise_range(interval: MedianEstimate) -> schema.MedianInterval:
    return {"median": interval.median, "lower": interval.lower, "upper": interval.upper}


def _summarise_estimate(estimate: Estimate) -> schema.DistributionSummary:
    return {
        "mean": estimate.mean,
        "median": estimate.median,
        "sd": estimate.sd,
        "lower": estimate.lower,
        "upper": estimate.upper,
    }


def _summarise_gamma(estimate: GammaEstimate) -> schema.GammaSummary:
    return {**_summarise_estimate(estimate), "shape": estimate.shape, "rate": estimate.rate}


def summarise_constant_rate(constant: ConstantRate) -> schema.ConstantRateSummary:
    including: schema.IncludingExcludedSummary | None = None
    if constant.with_excluded:
        including = {
            **_summarise_gamma(constant.with_excluded),
            "periods": constant.with_excluded.periods,
        }
    return {
        **_summarise_gamma(constant),
        "prior_weight": constant.prior_weight,
        "including": including,
    }


def summarise_moving_rate(moving: MovingRate) -> schema.MovingRateSummary:
    return {
        "current": _summarise_estimate(moving.current),
        "ratio": _summarise_range(moving.ratio),
        "growth": _summarise_range(moving.growth),
        "direction": moving.direction,
        "change_probability": moving.change_probability,
        "changed": moving.changed,
        "changed_at": moving.change_threshold,
        "too_short": moving.too_short,
        "swing": moving.fluctuation,
        "prior_weight": moving.fit.prior_weight,
        "step": {
            "period": moving.change_point.period,
            "earliest": moving.change_point.earliest,
            "latest": moving.change_point.latest,
            "mean_start": moving.change_point.mean_start,
            "rate_before": moving.change_point.rate_before,
            "rate_after": moving.change_point.rate_after,
        },
        "dispersion": moving.fit.dispersion,
        "cycles": moving.cycles,
    }


def _summarise_window_comparison(
    comparison: WindowComparison, latest: Window
) -> schema.WindowComparisonSummary:
    return {
        "direction": comparison.direction,
        "probability": comparison.probability,
        "windows": [
            {
                "first": window.first,
                "last": window.last,
                "observed": window.observed,
                "rate": window.rate,
            }
            for window in (comparison.earlier, latest)
        ],
        "ratio": comparison.ratio.median,
        "lower": comparison.ratio.lower,
        "upper": comparison.ratio.upper,
    }


def summarise_recent(context: ReportContext, moving: MovingRate) -> schema.RecentSummary | None:
    recent = moving.recent
    if not recent:
        return None
    days = _summarise_range(recent.doubling_days) if recent.doubling_days else None
    is_rising = recent.previous.direction == "rising"
    year_earlier = recent.year_earlier
    sentence = " ".join(list_recent_sentences(context)) or None
    return {
        **_summarise_window_comparison(recent.previous, recent.latest),
        "year_earlier": _summarise_window_comparison(year_earlier, recent.latest)
        if year_earlier
        else None,
        "uses_nowcast": recent.uses_nowcast,
        "doubling_days": days if is_rising else None,
        "halving_days": None if is_rising else days,
        "peak": {"period": recent.peak.period, "rate": recent.peak.rate} if recent.peak else None,
        "leads": moving.recent_leads and bool(sentence),
        "sentence": sentence,
    }


def _summarise_forecast_row(row: SimpleNamespace, has_threshold: bool) -> schema.ForecastRow:
    summary: schema.ForecastRow = {
        "model": row.model,
        "period": row.period,
        "exposure": row.exposure,
        "mean": row.mean,
        "median": row.median,
        "sd": row.sd,
        "lower": row.lower,
        "upper": row.upper,
        "q25": row.q25,
        "q75": row.q75,
    }
    if has_threshold:
        summary["p_above_threshold"] = row.p_above_threshold
    return summary


def summarise_forecast(context: ReportContext) -> schema.ForecastSummary | None:
    rows = context.get_forecast_rows(context.results.lead)
    if not rows:
        return None
    has_threshold = context.settings.forecast.threshold is not None
    return {
        "next": _summarise_forecast_row(rows[0], has_threshold),
        "total": _summarise_forecast_row(rows[-1], has_threshold),
    }


def _summarise_earlier_year(earlier_year: EarlierYear) -> schema.EarlierYearSummary:
    return {
        "year": earlier_year.year,
        "by_same_date": earlier_year.by_same_date,
        "total": earlier_year.total,
    }


def summarise_projection(projection: Projection) -> schema.ProjectionSummary:
    return {
        "year": projection.year,
        "label": projection.label,
        "so_far": projection.so_far,
        "counted_to": projection.counted_to.isoformat(),
        "fitted_to": projection.fitted_to.isoformat(),
        "median": projection.median,
        "lower": projection.lower,
        "upper": projection.upper,
        "record": _summarise_earlier_year(projection.record) if projection.record else None,
        "p_above_record": projection.p_above_record,
        "p_above_threshold": projection.p_above_threshold,
        "earlier": [_summarise_earlier_year(year) for year in projection.earlier],
    }


def summarise_anomaly_test(context: ReportContext, test: AnomalyTest) -> schema.AnomalyTestSummary:
    return {
        "period": test.period,
        "observed": test.observed,
        "mean": test.mean,
        "sd": test.sd,
        "lower": test.lower,
        "upper": test.upper,
        "p_value": test.p_value,
        "direction": test.direction,
        "within": test.is_inside_interval,
        "unusual": test.unusual,
        "alarm_rate": test.significance_level,
        "watched": test.alternative,
        "set_aside": test.set_aside,
        "unfinished": test.is_incomplete,
        "against_whole": test.uses_final_count,
        "verdict": describe_anomaly_test(test, context.interval_label),
    }


def _summarise_nowcast_row(row: SimpleNamespace) -> schema.NowcastRow:
    return {
        "period": row.period,
        "reported": row.reported,
        "median": row.median,
        "lower": row.lower,
        "upper": row.upper,
    }


def _summarise_nowcast_backtest(backtest: NowcastBacktest) -> schema.NowcastBacktestSummary:
    return {
        "dates": backtest.origin_count,
        "periods": backtest.nowcast_count,
        "inside": backtest.covered_count,
        "error": backtest.median_mae,
        "error_so_far": backtest.reported_mae,
    }


def summarise_nowcast(context: ReportContext, nowcast: Nowcast) -> schema.NowcastSummary:
    rows = context.get_rows("nowcast")
    track_record = (
        nowcast_sentences.describe_nowcast_accuracy(context, nowcast)
        if nowcast.period_labels
        else None
    )
    return {
        "source": nowcast.source,
        "step": nowcast.delay_frequency,
        "from_first_row": nowcast.is_delay_from_first_row,
        "half_within": nowcast.median_delay,
        "most_within": nowcast.upper_delay,
        "unfinished": nowcast.period_labels,
        "newest": _summarise_nowcast_row(rows[-1]) if rows else None,
        "record": _summarise_nowcast_backtest(nowcast.backtest) if nowcast.backtest else None,
        "sentence": nowcast_sentences.describe_latest_nowcast(context),
        "delay": nowcast_sentences.describe_reporting_delay(nowcast),
        "track_record": track_record,
    }


def summarise_trailing_gap(gap: TrailingGap) -> schema.TrailingGapSummary:
    return {
        "since": gap.first_date.isoformat(),
        "until": gap.last_date.isoformat(),
        "expected": gap.expected_count,
        "left_out": gap.is_missing_data,
    }


def _summarise_rate_ratio(ratio: RateRatio) -> schema.RateRatioSummary:
    return {"median": ratio.median, "lower": ratio.lower, "upper": ratio.upper}


def _summarise_counterfactual(counterfactual: Counterfactual) -> schema.CounterfactualSummary:
    return {
        "first": counterfactual.first,
        "last": counterfactual.last,
        "periods": counterfactual.periods,
        "observed": counterfactual.observed,
        "expected": _summarise_range(counterfactual.expected),
        "too_short": counterfactual.too_short,
    }


def _summarise_excess(counterfactual: Counterfactual) -> schema.ExcessSummary:
    share = counterfactual.share
    return {
        **_summarise_range(counterfactual.excess),
        "observed": counterfactual.observed,
        "expected": counterfactual.expected.median,
        "share": _summarise_range(share) if share else None,
    }


def _summarise_controlled_effect(effect: ControlledEffect) -> schema.ControlledEffectSummary:
    return {
        "median": effect.median,
        "lower": effect.lower,
        "upper": effect.upper,
        "treated": effect.treated,
        "controls": effect.controls,
        "drifting": effect.drifting,
        "left_out": effect.left_out,
        "before": effect.before,
        "after": effect.after,
        "expected": effect.expected,
    }


def summarise_before_after(
    context: ReportContext, before_after: BeforeAfter
) -> schema.BeforeAfterSummary:
    crude = before_after.crude
    adjusted = before_after.adjusted
    counterfactual = before_after.counterfactual
    controlled = before_after.controlled
    return {
        "date": before_after.date.isoformat(),
        "periods_before": before_after.periods_before,
        "periods_after": before_after.periods_after,
        "crude": _summarise_rate_ratio(crude) if crude else None,
        "adjusted": _summarise_rate_ratio(adjusted) if adjusted else None,
        "compared": _summarise_counterfactual(counterfactual) if counterfactual else None,
        "excess": _summarise_excess(counterfactual) if counterfactual else None,
        "controlled": _summarise_controlled_effect(controlled) if controlled else None,
        "verdict": group_sentences.describe_treatment_effect(context),
    }


def _summarise_highest_group(highest: HighestGroup) -> schema.HighestGroupSummary:
    return {
        "group": highest.group,
        "mean": highest.mean,
        "lower": highest.lower,
        "upper": highest.upper,
        "probability": highest.probability,
    }


def _summarise_group_trends(trends: Trends) -> schema.GroupTrendsSummary:
    return {
        "rising": trends.rising,
        "falling": trends.falling,
        "false_discovery_rate": trends.false_discovery_rate,
        "forecast_period": trends.forecast_period,
    }


def _summarise_unknown_group(unknown: UnknownShare) -> schema.UnknownGroupSummary:
    return {
        "first": unknown.first,
        "last": unknown.last,
        "first_periods": unknown.first_periods,
        "last_periods": unknown.last_periods,
    }


def _summarise_group_anomalies(anomalies: UnusualGroups) -> schema.GroupAnomaliesSummary:
    return {
        "period": anomalies.period,
        "unusual": anomalies.unusual,
        "unusual_hidden": anomalies.unusual_hidden,
        "false_discovery_rate": anomalies.false_discovery_rate,
    }


def summarise_groups(context: ReportContext, groups: GroupComparison) -> schema.GroupsSummary:
    sentences = group_sentences.build_summary_sentences(context)
    return {
        "groups": groups.groups,
        "hidden": groups.hidden,
        "overall": groups.overall,
        "chi_square": groups.chi_square,
        "p_value": groups.p_value,
        "differ": groups.differ,
        "clustering": groups.clustering,
        "variation": _summarise_range(groups.variation) if groups.variation else None,
        "new_group": _summarise_estimate(groups.new_group) if groups.new_group else None,
        "shape": groups.shape,
        "rate": groups.rate,
        "highest": _summarise_highest_group(groups.highest) if groups.highest else None,
        "reference": groups.reference,
        "trends": _summarise_group_trends(groups.trends) if groups.trends else None,
        "unknown": _summarise_unknown_group(groups.unknown) if groups.unknown else None,
        "newest": _summarise_group_anomalies(groups.newest) if groups.newest else None,
        "sentences": {
            "highest": sentences["highest"],
            "against_reference": sentences["against_reference"],
            "rising": sentences["rising"],
            "falling": sentences["falling"],
            "unusual": sentences["unusual"],
            "unknown": sentences["unknown"],
        },
    }


def _summarise_effects(effects: list[Effect]) -> list[schema.EstimateChange]:
    return [{"cause": effect.cause, "change": effect.change} for effect in effects]


def _summarise_event_changes(event_counts: dict[str, int]) -> schema.EventChanges:
    return {
        "new": event_counts["new"],
        "late": event_counts["late"],
        "removed": event_counts["removed"],
        "redated": event_counts["redated"],
    }


def summarise_changes(changes: Changes) -> schema.ChangesSummary:
    return {
        "previous": changes.previous,
        "previous_published": changes.previous_published,
        "data_changed": changes.data_changed,
        "files": [{"source": file.source, "change": file.change} for file in changes.files],
        "config": [
            {"key": setting.key, "old": setting.old, "new": setting.new}
            for setting in changes.config
        ],
        "code_changed": changes.code_changed,
        "versions": [
            {"package": cast(str, version["package"]), "old": version["old"], "new": version["new"]}
            for version in changes.versions
        ],
        "damaged": changes.damaged,
        "same_events": changes.same_events,
        "same_unit": changes.same_unit,
        "events": _summarise_event_changes(changes.events) if changes.events else None,
        "periods": [
            {
                "period": revision.period,
                "count_old": revision.count_old,
                "count": revision.count,
                "status_old": revision.status_old,
                "status": revision.status,
            }
            for revision in changes.periods
        ],
        "effects": _summarise_effects(changes.effects),
        "headline_effects": _summarise_effects(changes.headline_effects),
    }
