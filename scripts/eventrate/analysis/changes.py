"""The differences from the previous run, and the effect of each on the estimate.

The change in an estimate is decomposed sequentially: the causes are applied one at a time in a
fixed order, and each is assigned the step that it makes. The effects sum to the whole change.

A `periods` argument is both runs' counts tables, from `merge_count_tables`.
"""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.config import AggregationSettings, Settings

RELATIVE_TOLERANCE = 1e-9  # above the rounding error of a published table
# These only select or rescale counts. Any other aggregation setting changes what is counted.
COMPARABLE_SETTINGS = {
    "as_of",
    "exclude",
    "not_personal",
    "settle_days",
    "exposure.unit",
    "exposure.per",
}
ATOMIC_SECTIONS = ("prior", "filter")  # each is reported as one setting, not key by key


class FileChange(StrEnum):
    CHANGED = auto()
    ADDED = auto()
    REMOVED = auto()


class EffectCause(StrEnum):
    """Why an estimate changed. The values are published in summary.json."""

    CODE = auto()
    COUNTING = auto()  # the config counts other events, so no finer cause is known
    NEW = auto()
    LATE = auto()
    REMOVED = auto()
    REDATED = auto()
    REVISED = auto()  # revisions that no single event accounts for
    PAST = auto()  # all revisions to periods that both runs used
    DROPPED = auto()  # periods that are no longer in the counts table
    PERIODS = auto()  # periods that entered or left the fit
    EXCLUDE = auto()
    PRIOR = auto()
    OTHER = auto()


# The `kind` column of `compare_event_indexes`.
EVENT_CAUSES = (EffectCause.NEW, EffectCause.LATE, EffectCause.REMOVED, EffectCause.REDATED)


@dataclass(frozen=True)
class ChangedSetting:
    key: str  # dotted, such as "columns.date"
    old: Any  # as published, so with URLs redacted
    new: Any


@dataclass(frozen=True)
class ChangedFile:
    source: str  # the display name
    change: FileChange


@dataclass(frozen=True)
class Effect:
    cause: EffectCause
    change: float  # in the unit of the rate


@dataclass(frozen=True)
class RevisedPeriod:
    """A period whose count or status changed. A value is None if that run lacks it."""

    period: str
    count_old: float | None
    count: float | None
    status_old: str | None
    status: str | None


@dataclass(frozen=True)
class RefitStep:
    """The inputs of the estimate after `cause`, and every cause before it, has been applied."""

    cause: EffectCause
    periods: pd.DataFrame  # as `CountPanel.periods`
    settings: Settings


@dataclass(frozen=True)
class Changes:
    """Everything that differs from the previous run.

    Attributes:
        previous: That run's name.
        previous_published: Its ISO timestamp.
        data_changed: Whether any input has other bytes.
        files: The inputs that were changed, added or removed.
        config: The settings that were edited.
        code_changed: Whether the code digest differs.
        versions: Each changed package, with its old and new version.
        damaged: Whether the previous counts table is unreadable.
        same_events: Whether both runs count the same kind of event in the same periods.
        same_unit: Whether their rates have the same unit.
        events: The event count for each of EVENT_CAUSES, or None if events cannot be compared.
        periods: The periods whose count or status changed.
        effects: The decomposition of the change in the constant rate.
        headline_effects: The same for the headline rate.
        previous_summary: The previous summary.json.
    """

    previous: str
    previous_published: str
    data_changed: bool
    files: list[ChangedFile]
    config: list[ChangedSetting]
    code_changed: bool
    versions: list[dict[str, str | None]]
    damaged: bool
    same_events: bool
    same_unit: bool
    events: dict[str, int] | None
    periods: list[RevisedPeriod]
    effects: list[Effect]
    headline_effects: list[Effect]
    previous_summary: dict[str, Any] = field(kw_only=True)

    @property
    def changed(self) -> bool:
        return bool(self.data_changed or self.periods or self.config or self.code_changed)


def _flatten_config(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flattened: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and key not in ATOMIC_SECTIONS:
            flattened |= _flatten_config(value, f"{prefix}{key}.")
        else:
            flattened[prefix + key] = value
    return flattened


def find_changed_settings(old_settings: Settings, settings: Settings) -> list[ChangedSetting]:
    """Return the published settings that differ, in order of key.

    Args:
        old_settings: An earlier run's settings.
        settings: This run's settings.
    """
    old = _flatten_config(old_settings.to_public_dict())
    new = _flatten_config(settings.to_public_dict())
    keys = sorted(key for key in old | new if old.get(key) != new.get(key))
    return [ChangedSetting(key, old.get(key), new.get(key)) for key in keys]


def selects_same_events(changed_settings: list[ChangedSetting]) -> bool:
    """Return whether the counts before and after an edit of the config are comparable.

    Args:
        changed_settings: The edit, from `find_changed_settings`.
    """
    keys = {setting.key for setting in changed_settings} - COMPARABLE_SETTINGS
    sections = {key.partition(".")[0] for key in keys}
    return sections.isdisjoint({"source", *AggregationSettings.model_fields})


def merge_count_tables(old_table: pd.DataFrame, counts: PeriodCounts) -> pd.DataFrame:
    """Return the outer join of two counts tables on `period`. Old columns end in `_old`.

    Args:
        old_table: The previous run's counts.csv.
        counts: This run's counts.
    """
    return counts.tables["counts"].merge(old_table, "outer", "period", suffixes=("", "_old"))


def find_revised_periods(periods: pd.DataFrame) -> list[RevisedPeriod]:
    """Return the periods whose count or status changed.

    Args:
        periods: Both runs' counts tables.
    """
    is_revised = periods["count"].fillna(-1) != periods.count_old.fillna(-1)
    is_revised |= periods.status != periods.status_old
    revised = periods.loc[is_revised, ["period", "count_old", "count", "status_old", "status"]]
    rows = revised.astype(object).where(revised.notna(), None).itertuples(index=False)
    return [RevisedPeriod(*row) for row in rows]


def count_changed_events(events: pd.DataFrame) -> dict[str, int]:
    """Return the event count for each of EVENT_CAUSES.

    Args:
        events: From `compare_event_indexes`.
    """
    totals = {cause.value: int(events.events[events.kind == cause].sum()) for cause in EVENT_CAUSES}
    totals[EffectCause.REDATED] //= 2  # each has a row for its old date and one for its new date
    return totals


def compute_effects(
    old_estimate: float, estimates: dict[EffectCause, float | None]
) -> list[Effect]:
    """Return the successive differences of the estimates, leaving out those that are zero.

    Args:
        old_estimate: The previous run's estimate.
        estimates: The estimate after each cause in turn, or None where there is none.
    """
    effects = []
    current = old_estimate
    for cause, estimate in estimates.items():
        if estimate is not None and abs(estimate - current) > RELATIVE_TOLERANCE * current:
            effects.append(Effect(cause, estimate - current))
            current = estimate
    return effects


def _is_exclusion_edited(
    periods: pd.DataFrame, old_settings: Settings, settings: Settings
) -> pd.Series:
    is_excluded = periods.status == PeriodStatus.EXCLUDED
    was_excluded = periods.status_old == PeriodStatus.EXCLUDED
    return (is_excluded | was_excluded) & (old_settings.exclude != settings.exclude)


def build_refit_steps(
    periods: pd.DataFrame, counts: PeriodCounts, old_settings: Settings, settings: Settings
) -> list[RefitStep]:
    """Return this run's periods with their old values, and then after each cause that applies.

    Args:
        periods: Both runs' counts tables.
        counts: This run's counts.
        old_settings: The previous run's settings, which every step uses.
        settings: This run's settings.
    """
    new = counts.periods
    old = periods.set_index("period").loc[new.period].set_axis(new.index)
    was_used = old.status_old == PeriodStatus.USED
    is_used = new.status == PeriodStatus.USED

    def build_table(is_fitted: pd.Series, takes_new_values: pd.Series) -> pd.DataFrame:
        return new.assign(
            count=new["count"].where(takes_new_values, old.count_old),
            exposure=new.exposure.where(takes_new_values, old.exposure_old),
            status=is_fitted.map(
                {True: PeriodStatus.USED.value, False: PeriodStatus.MISSING.value}
            ),
        )

    is_unchanged = np.isclose(new["count"], old.count_old, RELATIVE_TOLERANCE, 0)
    is_unchanged &= np.isclose(new.exposure, old.exposure_old, RELATIVE_TOLERANCE, 0)
    is_edited = _is_exclusion_edited(old, old_settings, settings)
    is_switched = was_used != is_used
    # A period that has left the table cannot be restored, so the first step includes its effect.
    has_dropped_periods = was_used.sum() < (periods.status_old == PeriodStatus.USED).sum()
    first_cause = EffectCause.DROPPED if has_dropped_periods else EffectCause.CODE
    tables = {first_cause: build_table(was_used, ~was_used)}
    if (was_used & is_used & ~is_unchanged).any():
        tables[EffectCause.PAST] = build_table(was_used, is_used)
    if (is_switched & ~is_edited).any():
        tables[EffectCause.PERIODS] = build_table(is_used.where(~is_edited, was_used), is_used)
    if (is_switched & is_edited).any():
        tables[EffectCause.EXCLUDE] = new
    return [RefitStep(cause, table, old_settings) for cause, table in tables.items()]


def decompose_constant_rate(
    periods: pd.DataFrame,
    events: pd.DataFrame | None,
    same_events: bool,
    old_mean: float,
    old_settings: Settings,
    settings: Settings,
) -> list[Effect]:
    """Decompose the change in the constant rate's posterior mean, shape / rate.

    By Gamma-Poisson conjugacy each cause adds a count to the shape and an exposure to the rate,
    so nothing is refitted.

    Args:
        periods: Both runs' counts tables.
        events: From `compare_event_indexes`, with a `period` column, or None if unknown.
        same_events: As in `Changes`.
        old_mean: The previous run's posterior mean.
        old_settings: The previous run's settings.
        settings: This run's settings.
    """
    was_used = periods.status_old == PeriodStatus.USED
    is_used = periods.status == PeriodStatus.USED

    def sum_differences(is_selected: pd.Series) -> tuple[float, float]:
        new = periods[is_used & is_selected]
        old = periods[was_used & is_selected]
        return new["count"].sum() - old.count_old.sum(), new.exposure.sum() - old.exposure_old.sum()

    # By cause, the increments of the shape and of the rate.
    increments: dict[EffectCause, tuple[float, float]] = {EffectCause.CODE: (0, 0)}
    if same_events:
        if events is not None:
            fitted = events[events.period.isin(periods.period[was_used & is_used])]
            for cause in EVENT_CAUSES:
                increments[cause] = (fitted.net[fitted.kind == cause].sum(), 0)
        count, exposure = sum_differences(was_used & is_used)
        explained_count = sum(net_count for net_count, _ in increments.values())
        increments[EffectCause.REVISED] = (count - explained_count, exposure)
        is_edited = _is_exclusion_edited(periods, old_settings, settings)
        increments[EffectCause.PERIODS] = sum_differences((was_used != is_used) & ~is_edited)
        increments[EffectCause.EXCLUDE] = sum_differences((was_used != is_used) & is_edited)
    else:
        increments[EffectCause.COUNTING] = sum_differences(was_used | is_used)
    old_shape, old_rate = old_settings.prior.shape_and_rate
    new_shape, new_rate = settings.prior.shape_and_rate
    increments[EffectCause.PRIOR] = (new_shape - old_shape, new_rate - old_rate)

    shape = old_shape + periods.count_old[was_used].sum()
    rate = old_rate + periods.exposure_old[was_used].sum()
    estimates: dict[EffectCause, float | None] = {}
    for cause, (count, exposure) in increments.items():
        shape += count
        rate += exposure
        estimates[cause] = shape / rate if rate > 0 else None
    return compute_effects(old_mean, estimates)
