"""The result of comparing groups."""

from dataclasses import dataclass

from eventrate.analysis.groups.anomalies import UnusualGroups
from eventrate.analysis.groups.trends import Trends, UnknownShare
from eventrate.analysis.result import Estimate, MedianEstimate, StageResult


@dataclass(frozen=True)
class HighestGroup:
    """The group with the highest rate, among those that are not suppressed.

    Attributes:
        group: Its name.
        mean: The posterior mean of its rate.
        lower: The interval's lower bound.
        upper: The interval's upper bound.
        probability: The probability that it has the highest rate.
    """

    group: str
    mean: float
    lower: float
    upper: float
    probability: float


@dataclass(frozen=True)
class GroupComparison(StageResult):
    """The comparison of groups. With fewer than two compared groups, there are no estimates.

    A new estimate must be added to `_round_estimates` in rates.py.

    Attributes:
        groups: The number of compared groups, which have a label and exposure.
        hidden: The number of groups whose counts are suppressed.
        overall: The rate of the compared groups together.
        chi_square: Pearson's statistic; None if a compared group is suppressed.
        p_value: That of the homogeneity test; None likewise.
        differ: Whether that test rejects a common rate.
        clustering: The mean dispersion factor, weighted by count.
        clustering_is_measured: False with one count for each group, when it is assumed to be 1.
        variation: The coefficient of variation of the rates; None unless the data identify it.
        new_group: The predicted rate of a new group.
        shape: The posterior mean of the shape of the inliers' Gamma distribution.
        rate: The posterior mean of its rate parameter.
        highest: The group with the highest rate, if the data identify one.
        reference: The name of the reference group.
        trends: The groups' trends.
        unknown: The fraction of events in no compared group.
        newest: The anomalies in the latest used period.
    """

    groups: int
    hidden: int = 0
    overall: float | None = None
    chi_square: float | None = None
    p_value: float | None = None
    differ: bool | None = None
    clustering: float | None = None
    is_dispersion_estimated: bool = False
    variation: MedianEstimate | None = None
    new_group: Estimate | None = None
    shape: float | None = None
    rate: float | None = None
    highest: HighestGroup | None = None
    reference: str | None = None
    trends: Trends | None = None
    unknown: UnknownShare | None = None
    newest: UnusualGroups | None = None
