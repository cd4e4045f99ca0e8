"""Labels for the units of rates and exposures, and the choice of a readable scale."""

import re
from dataclasses import dataclass

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.config import Settings
from eventrate.report.text.formatting import format_amount, format_exact

YEARS_PER_PERIOD = {
    "year": 1,
    "quarter": 1 / 4,
    "month": 1 / 12,
    "week": 7 / 365.25,
    "day": 1 / 365.25,
}
SCALE_PREFIXES = {
    1: "",
    1e3: "1,000 ",
    1e5: "100,000 ",
    1e6: "million ",
    1e9: "billion ",
    1e12: "trillion ",
}
# A smaller rate is rescaled, to avoid leading zeros.
MIN_UNSCALED_RATE = 0.1
# The shape of the Jeffreys prior. It keeps the rate positive when there are no events.
PSEUDO_COUNT = 0.5
NUMBER_IN_UNIT = re.compile(r"\d|\b(hundred|thousand|million|billion)\b", re.IGNORECASE)
# Only these nouns are inflected, since a unit may be a symbol or in another language.
COUNTABLE_NOUN = re.compile(
    r"\b(hour|day|week|month|year|mile|kilomet(?:re|er)|row|unit|trip|flight|bed|birth|visit"
    r"|patient|admission|resident|inhabitant|worker|employee|student|passenger|vehicle)"
    r"s?(?=$| of )",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RateUnit:
    """A unit in which rates are printed.

    Attributes:
        words: The text after the number, such as "a week" or "per million people a year".
        factor: The multiplier that converts a rate in a table to this unit.
    """

    label: str
    factor: float


def _get_exposure_noun(settings: Settings, counts: PeriodCounts) -> str:
    exposure = settings.exposure
    if exposure.unit:
        return exposure.unit
    if counts.is_population:
        return "people"
    column = settings.columns.exposure or (exposure.source and exposure.columns.value)
    noun = re.sub("[_ ]+", " ", column or "exposure")
    return noun if COUNTABLE_NOUN.search(noun) or noun == "km" else f"units of {noun}"


def _inflect_noun(noun: str, is_plural: bool) -> str:
    if NUMBER_IN_UNIT.search(noun):
        return noun
    noun = re.sub(r"\b(person|people)$", "people" if is_plural else "person", noun)
    return COUNTABLE_NOUN.sub(r"\1s" if is_plural else r"\1", noun, count=1)


def _format_denominator(noun: str, scale: float) -> str:
    """Return text such as "person" or "100,000 people"."""
    prefix = SCALE_PREFIXES.get(scale, f"{format_exact(scale)} ")
    return prefix + _inflect_noun(noun, is_plural=scale != 1)


def _append_duration(text: str, counts: PeriodCounts) -> str:
    return f"{text} for a year" if counts.is_population else text


def describe_exposure_unit(settings: Settings, counts: PeriodCounts) -> str:
    """Return the unit of the exposures in tables, such as "100,000 people for a year"."""
    if not counts.has_exposure:
        return "years"
    noun = _get_exposure_noun(settings, counts)
    if settings.exposure.per == 1:
        return _append_duration(_inflect_noun(noun, is_plural=True), counts)
    return _append_duration(_format_denominator(noun, settings.exposure.per), counts)


def format_exposure(settings: Settings, counts: PeriodCounts, exposure: float) -> str:
    """Return text such as "309,900 people". A unit that contains a number goes in brackets."""
    noun = _get_exposure_noun(settings, counts)
    if not counts.has_exposure or NUMBER_IN_UNIT.search(noun):
        return f"{format_amount(exposure)} ({describe_exposure_unit(settings, counts)})"
    amount = exposure * settings.exposure.per
    text = f"{format_amount(amount)} {_inflect_noun(noun, is_plural=amount != 1)}"
    return _append_duration(text, counts)


def _build_unit(settings: Settings, counts: PeriodCounts, period: str, scale: float) -> RateUnit:
    if not counts.has_exposure:
        return RateUnit(f"a {period}", YEARS_PER_PERIOD[period])
    noun = _get_exposure_noun(settings, counts)
    denominator = _format_denominator(noun, scale * settings.exposure.per)
    if counts.is_population:
        return RateUnit(f"per {denominator} a {period}", scale * YEARS_PER_PERIOD[period])
    return RateUnit(f"per {denominator}", scale)


def get_table_unit(settings: Settings, counts: PeriodCounts) -> RateUnit:
    """Return the unit of the tables, summary.json and the prior, whatever the size of the rate."""
    return _build_unit(settings, counts, "year", scale=1)


def choose_display_unit(settings: Settings, counts: PeriodCounts) -> RateUnit:
    """Return a unit per period, rescaled if the rate is small and the config sets no scale."""
    period = counts.period or "year"
    unscaled_unit = _build_unit(settings, counts, period, scale=1)
    noun = _get_exposure_noun(settings, counts)
    has_configured_scale = settings.exposure.per != 1 or NUMBER_IN_UNIT.search(noun)
    if has_configured_scale or not (counts.has_exposure and counts.used_labels):
        return unscaled_unit
    rate = (counts.total_count + PSEUDO_COUNT) / counts.total_exposure * unscaled_unit.factor
    if rate >= MIN_UNSCALED_RATE:
        return unscaled_unit
    scale = next((scale for scale in SCALE_PREFIXES if rate * scale >= 1), max(SCALE_PREFIXES))
    return _build_unit(settings, counts, period, scale)
