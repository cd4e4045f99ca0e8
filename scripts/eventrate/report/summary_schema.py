"""The schema of summary.json: every key at every depth, in the order in which it is written.

These keys are a public interface (docs/outputs.md). Dates are ISO 8601 strings, and periods are
labels such as "2024-03". Rates are in `Summary.unit`. `lower` and `upper` bound a central interval
whose probability is `Summary.interval`. A section that does not apply is None.
"""

from typing import Any, Literal, NotRequired, TypedDict


class MeanInterval(TypedDict):
    """A posterior mean with its interval."""

    mean: float  # posterior mean; geometric for the moving rate
    lower: float  # lower bound
    upper: float  # upper bound


class MedianInterval(TypedDict):
    """A posterior or predictive median with its interval."""

    median: float  # 50% quantile
    lower: float  # lower bound
    upper: float  # upper bound


class DistributionSummary(TypedDict):
    """The moments and quantiles of a distribution."""

    mean: float  # expected value
    median: float  # 50% quantile
    sd: float  # standard deviation
    lower: float  # lower bound
    upper: float  # upper bound


class Alert(TypedDict):
    """An anomalous count. `key` and `direction` together identify it."""

    key: str  # the period, followed by a group's identifier in a group alert
    period: str  # period of the count
    direction: str  # "high", "low", or "both" in an alert that covers several groups
    message: str  # sentence for the recipient


class DataSummary(TypedDict):
    """The data that the estimates use."""

    as_of: str  # date on which the data were current
    last_day: str | None  # last date that the data cover; None without dates
    period: str | None  # aggregation frequency; None without dates
    used: int  # number of used periods
    last_used: str | None  # last used period
    count: float  # total count over the used periods
    exposure: float  # total exposure over the used periods
    offline_copy: bool  # whether an input is the config's offline copy of its source


# The constant-rate model


class GammaSummary(DistributionSummary):
    """A Gamma posterior."""

    shape: float  # prior shape + total count
    rate: float  # prior rate + total exposure


class IncludingExcludedSummary(GammaSummary):
    """The posterior if the complete periods in `exclude` were used too."""

    periods: list[str]  # those periods


class ConstantRateSummary(GammaSummary):
    """The posterior of the constant rate."""

    prior_weight: float  # weight of the prior mean in the posterior mean
    including: IncludingExcludedSummary | None  # None unless a complete period is excluded


class ChecksSummary(TypedDict):
    """The posterior predictive checks of the constant-rate model."""

    passed: bool | None  # whether no check failed; None if none applies
    failed: list[str]  # names of the failed checks
    borderline: list[str]  # names of the checks that passed narrowly


# The dynamic model


class ChangePointSummary(TypedDict):
    """The posterior of a model with exactly one change point."""

    period: str  # most probable first period of the new rate
    earliest: str  # lower bound of that period
    latest: str  # upper bound of that period
    mean_start: float  # posterior mean time of the change, in years
    rate_before: float  # posterior mean rate before it
    rate_after: float  # posterior mean rate after it


class MovingRateSummary(TypedDict):
    """The underlying rate. `current.mean` and the medians of the changes are geometric means."""

    current: DistributionSummary  # rate in the last used period
    ratio: MedianInterval  # current rate / initial rate
    growth: MedianInterval  # relative change a year that `ratio` implies
    direction: Literal["rise", "fall"]  # more probable direction of a lasting change
    change_probability: float  # posterior probability of a lasting change
    changed: bool  # whether `change_probability` reaches `changed_at`
    changed_at: float  # probability threshold for reporting a change
    too_short: bool  # whether the series is too short to separate seasonality from change
    swing: float | None  # a large current fluctuation, as a multiple of the underlying rate
    prior_weight: float  # weight of the configured prior in the average log rate
    step: ChangePointSummary  # the change-point model alone
    dispersion: float  # variance as a multiple of the Poisson variance
    cycles: list[str]  # "year" and "week", where the rate clearly has that pattern


class WindowSummary(TypedDict):
    """Consecutive periods."""

    first: str  # first period
    last: str  # last period
    observed: float  # count so far
    rate: float  # observed rate, with the nowcast of any unfinished period


class WindowComparisonSummary(TypedDict):
    """The rate in the latest window, relative to an earlier one."""

    direction: Literal["rising", "falling", "unclear"]
    probability: float  # that the rate moved as the observed rates did
    windows: list[WindowSummary]  # the earlier window, and then the latest
    ratio: float  # of their rates; the model's estimate if either is zero
    lower: float  # lower bound of the model's interval, extended to hold `ratio`
    upper: float  # upper bound, likewise


class PeakSummary(TypedDict):
    """A peak that has passed."""

    period: str  # period of the highest observed rate; for days, the middle of a week
    rate: float  # that rate


class RecentSummary(WindowComparisonSummary):
    """Whether the rate is rising or falling now: the latest window against the one before."""

    year_earlier: WindowComparisonSummary | None  # None if the record does not reach that far
    uses_nowcast: bool  # whether the latest window has an unfinished period
    doubling_days: MedianInterval | None  # None unless the rate is clearly rising fast
    halving_days: MedianInterval | None  # None unless it is clearly falling fast
    peak: PeakSummary | None  # within the last year
    leads: bool  # whether `sentence` opens the answer
    sentence: str | None  # these results as sentences; None without events


# Predictions


class ForecastRow(TypedDict):
    """The predictive distribution of one count."""

    model: str  # "constant" or "moving"
    period: str  # a period, or "total"
    exposure: float  # exposure that the forecast assumes
    mean: float  # expected count
    median: float  # 50% quantile
    sd: float  # standard deviation
    lower: float  # lower bound
    upper: float  # upper bound
    q25: float  # 25% quantile
    q75: float  # 75% quantile
    p_above_threshold: NotRequired[float]  # P(count > `forecast.threshold`), if that is set


class ForecastSummary(TypedDict):
    """The forecast of the model that `Summary.lead` names."""

    next: ForecastRow  # first period of the horizon
    total: ForecastRow  # sum over the horizon


class EarlierYearSummary(TypedDict):
    """A complete earlier year."""

    year: str  # label of the year
    by_same_date: float  # count up to the same date as `ProjectionSummary.counted_to`
    total: float  # count for the entire year


class ProjectionSummary(TypedDict):
    """The predicted total of the current, incomplete year."""

    year: int  # calendar year in which it starts
    label: str  # its label, which may be that of a fiscal year
    so_far: float  # count to date
    counted_to: str  # last date in `so_far`
    fitted_to: str  # last date that the model was fitted to
    median: float  # 50% quantile of the total
    lower: float  # lower bound
    upper: float  # upper bound
    record: EarlierYearSummary | None  # earlier year with the highest total
    p_above_record: float | None  # P(total > that year's total)
    p_above_threshold: float | None  # P(total > `forecast.threshold`)
    earlier: list[EarlierYearSummary]  # every complete earlier year


class AnomalyTestSummary(TypedDict):
    """A test of one period's count against its prediction from earlier periods."""

    period: str  # tested period
    observed: float  # its count
    mean: float  # predictive mean
    sd: float  # predictive standard deviation
    lower: float  # lower bound of the prediction interval
    upper: float  # upper bound of the prediction interval
    p_value: float  # tail probability in the `watched` direction
    direction: Literal["high", "low"]  # tail in which the count lies
    within: bool  # whether the count is inside the prediction interval
    unusual: bool  # whether the test raises an alert
    alarm_rate: float  # significance level, from `alert.rate`
    watched: Literal["both", "high", "low"]  # alternative hypothesis, from `alert.direction`
    set_aside: int  # number of recent periods that the baseline omits
    unfinished: bool  # whether reports for the period are still expected
    against_whole: bool  # whether an incomplete count is tested against the final count's interval
    verdict: str  # the result as a sentence


class NowcastRow(TypedDict):
    """The predicted final count of one incomplete period."""

    period: str  # incomplete period
    reported: float  # count to date
    median: float  # 50% quantile of the final count
    lower: float  # lower bound
    upper: float  # upper bound


class NowcastBacktestSummary(TypedDict):
    """The accuracy of nowcasts recomputed from earlier vintages."""

    dates: int  # number of vintages
    periods: int  # number of nowcast periods over all vintages
    inside: int  # number of those whose final count was inside the interval
    error: float  # mean absolute error of the median
    error_so_far: float  # mean absolute error of the count to date


class NowcastSummary(TypedDict):
    """Reporting delays, and the final counts of incomplete periods."""

    source: str  # origin of the delays: "report dates" or "archive"
    step: str  # time unit of the delays
    from_first_row: bool  # whether delays start when a table first listed the date
    half_within: int  # median delay
    most_within: int  # 90% quantile of the delay
    unfinished: list[str]  # incomplete periods
    newest: NowcastRow | None  # the latest of them
    record: NowcastBacktestSummary | None  # None if no earlier nowcast can be scored
    sentence: str | None  # `newest` as a sentence
    delay: str  # the delay quantiles as a sentence
    track_record: str | None  # `record` as a sentence


class TrailingGapSummary(TypedDict):
    """An improbably long interval without events at the end of the data."""

    since: str  # first date without events
    until: str  # last date of the interval
    expected: float  # expected count at the earlier mean rate
    left_out: bool  # whether the interval is treated as missing data


# The comparison before and after a date


class RateRatioSummary(TypedDict):
    """The posterior of a rate ratio."""

    median: float  # 50% quantile
    lower: float | None  # lower bound; None for the crude ratio if a check failed
    upper: float | None  # upper bound; None likewise


class CounterfactualSummary(TypedDict):
    """The count after the date, and its forecast from the data before the date."""

    first: str  # first compared period
    last: str  # last compared period
    periods: int  # number of compared periods
    observed: float  # their total count
    expected: MedianInterval  # forecast of that total
    too_short: bool  # whether the earlier data are too short to estimate seasonality


class ExcessSummary(MedianInterval):
    """The observed count less the forecast, over the periods of `compared`."""

    observed: float  # total count
    expected: float  # median of its forecast
    share: MedianInterval | None  # excess / expected; None if the forecast's interval reaches zero


class ControlledEffectSummary(MedianInterval):
    """The treated groups' rate as a multiple of its counterfactual from the control groups."""

    treated: int  # number of treated groups
    controls: int  # number of control groups
    drifting: bool  # whether their trends already diverged, which widens the interval
    left_out: list[str]  # treated groups with too little data to compare
    before: float | None  # treated count before the date; None if counts are suppressed
    after: float | None  # treated count after the date; None likewise
    expected: float | None  # counterfactual of `after`; None likewise


class BeforeAfterSummary(TypedDict):
    """The effect of an intervention."""

    date: str  # date of the intervention
    periods_before: int  # number of used periods before it
    periods_after: int  # number of used periods after it
    crude: RateRatioSummary | None  # rate after / rate before
    adjusted: RateRatioSummary | None  # observed count / forecast count
    compared: CounterfactualSummary | None  # the counts behind `adjusted`
    excess: ExcessSummary | None  # their difference
    controlled: ControlledEffectSummary | None  # None without `before_after.treated`
    verdict: str | None  # `controlled` as a sentence


# Groups


class HighestGroupSummary(TypedDict):
    """The group with the highest estimated rate."""

    group: str  # its label
    mean: float  # posterior mean rate
    lower: float  # lower bound
    upper: float  # upper bound
    probability: float  # probability that no published group has a higher rate


class GroupTrendsSummary(TypedDict):
    """The groups with a significant trend."""

    rising: list[str]  # labels, with the strongest evidence of a steep rise first
    falling: list[str]  # labels, in the corresponding order
    false_discovery_rate: float  # bound that the selection controls
    forecast_period: str  # period of the forecasts in groups.csv


class UnknownGroupSummary(TypedDict):
    """The fraction of events without a known group, at the start and end of the series."""

    first: float  # fraction at the start
    last: float  # fraction at the end
    first_periods: list[str]  # period of `first`, or the two ends of a span
    last_periods: list[str]  # period of `last`, or the two ends of a span


class GroupAnomaliesSummary(TypedDict):
    """The groups with an anomalous count in the latest period."""

    period: str  # tested period
    unusual: list[str]  # labels, with the most anomalous first
    unusual_hidden: int  # number of further anomalous groups, whose counts are suppressed
    false_discovery_rate: float  # bound that the selection controls


class GroupSentences(TypedDict):
    """Each result about groups as a sentence, or None where there is nothing to say."""

    highest: str | None  # group with the highest rate
    against_reference: str | None  # rate ratios against the reference group
    rising: str | None  # groups with a rising trend
    falling: str | None  # groups with a falling trend
    unusual: str | None  # anomalies in the latest period
    unknown: str | None  # events without a known group


class GroupsSummary(TypedDict):
    """The comparison of groups. With fewer than two, only the counts of groups are set."""

    groups: int  # number of groups
    hidden: int  # number of groups whose counts are suppressed
    overall: float | None  # rate of all groups together
    chi_square: float | None  # statistic of the homogeneity test
    p_value: float | None  # its p-value
    differ: bool | None  # whether it rejects equal rates
    clustering: float | None  # variance within groups as a multiple of the Poisson variance
    variation: MedianInterval | None  # coefficient of variation of the groups' rates
    new_group: DistributionSummary | None  # predicted rate of an unobserved group
    shape: float | None  # shape of the Gamma distribution of the groups' rates
    rate: float | None  # rate parameter of that distribution
    highest: HighestGroupSummary | None  # group with the highest rate
    reference: str | None  # group that is the denominator of the rate ratios
    trends: GroupTrendsSummary | None  # trends by group
    unknown: UnknownGroupSummary | None  # events without a known group
    newest: GroupAnomaliesSummary | None  # anomalies in the latest period
    sentences: GroupSentences  # these results as sentences


# Differences from the previous run


class FileChange(TypedDict):
    """An input that differs."""

    source: str  # its path or URL
    change: str  # "changed", "added" or "removed"


class SettingChange(TypedDict):
    """A config value that differs."""

    key: str  # dotted config key
    old: Any  # value in the previous run
    new: Any  # value in this run


class VersionChange(TypedDict):
    """A package whose version differs."""

    package: str  # distribution name
    old: str | None  # version in the previous run
    new: str | None  # version in this run


class EventChanges(TypedDict):
    """The number of events that differ, by kind."""

    new: int  # added, and dated after the previous data
    late: int  # added, and dated within the previous data
    removed: int  # no longer in the source
    redated: int  # moved to another date


class PeriodRevision(TypedDict):
    """A period whose count or status differs. A value is None if that run lacks it."""

    period: str  # revised period
    count_old: float | None  # count in the previous run
    count: float | None  # count in this run
    status_old: str | None  # status in the previous run
    status: str | None  # status in this run


class EstimateChange(TypedDict):
    """One term of the decomposition of the change in an estimate."""

    cause: str  # kind of difference, such as "late" or "prior"
    change: float  # its contribution to the change in the posterior mean


class ChangesSummary(TypedDict):
    """The differences from the previous run."""

    previous: str  # name of that run
    previous_published: str  # time at which it was published
    data_changed: bool  # whether the input data differ
    files: list[FileChange]  # inputs that differ
    config: list[SettingChange]  # config values that differ
    code_changed: bool  # whether the code digest differs
    versions: list[VersionChange]  # package versions that differ
    damaged: bool  # whether the previous run's counts could not be read
    same_events: bool  # whether both configs select the same events
    same_unit: bool  # whether both runs give rates in the same unit
    events: EventChanges | None  # None if events cannot be compared
    periods: list[PeriodRevision]  # periods that differ
    effects: list[EstimateChange]  # decomposition for the constant rate
    headline_effects: list[EstimateChange]  # decomposition for `Summary.estimate`


# The top level


class Summary(TypedDict):
    """The keys that need no archive, as `Analysis.summary` returns them."""

    name: str  # name of the analysis
    answer: str  # opening sentences of the report
    notices: list[str]  # warnings on the report's first screen
    alerts: list[Alert]  # in order of period
    lead: str | None  # model of `estimate`: "moving" or "constant"
    unit: str  # unit of every rate
    interval: float  # probability of every interval
    estimate: MeanInterval | None  # headline rate; None if no period is used
    data: DataSummary  # the data used
    constant: ConstantRateSummary | None  # None if no period is used
    checks: ChecksSummary  # checks of `constant`
    prior_conflict: bool | None  # whether the data conflict with the prior; None if untested
    moving: MovingRateSummary | None  # None without dates, or with too few periods
    recent: RecentSummary | None  # None likewise, or if no period of the earlier window is used
    forecast: ForecastSummary | None  # None if no period is used
    projection: ProjectionSummary | None  # None unless the last year is incomplete
    newest: AnomalyTestSummary | None  # last settled period, or a later one that is already high
    nowcast: NowcastSummary | None  # None if reporting delays are unknown
    silence: TrailingGapSummary | None  # None without a trailing gap
    before_after: BeforeAfterSummary | None  # None without the `before_after` setting
    groups: GroupsSummary | None  # None without `columns.group`


class RunSummary(Summary):
    """A summary with its differences from the previous run in the archive."""

    changed: bool  # whether data, statuses, config or code differ; True for a first run
    changes: ChangesSummary | None  # None for a first run


class RunIdentity(TypedDict):
    """The keys that publishing a run adds."""

    format: int  # version of the archive format
    run: str  # name of the run's directory


class PublishedSummary(RunIdentity, RunSummary):
    """The file summary.json."""
