"""Every setting, with its default and its description."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_serializer, model_validator

from eventrate import urls
from eventrate.config.data_settings import AggregationSettings, ParseSettings
from eventrate.config.field_types import (
    Number,
    Positive,
    Probability,
    Section,
    Span,
    Text,
    Texts,
    define_setting,
)
from eventrate.config.prior import Prior

NAME_PATTERN = r"\w[\w.-]{0,79}"
# These only word the report, so nothing is counted or estimated again when they change.
WORDING_SETTINGS = {"title", "credit", "licence", "limits", "events"}
# These steer a run without changing its results, so they make no new run and are not published.
OPERATIONAL_SETTINGS: dict[str, Any] = {
    "offline": True,
    "offline_copies": True,
    "timeout_seconds": True,
    "contact": True,
    "accept_shrinkage": True,
    "accept_growth": True,
    "alert": {"command", "timeout_seconds"},
}


def _redact_location(location: str) -> str:
    return urls.redact_url(location) if urls.is_url(location) else location


class ForecastSettings(Section):
    periods: int | None = define_setting(
        None,
        "How many. Default: 3 years, 4 quarters, 12 months, 13 weeks or 28 days.",
        ge=1,
        le=1000,
    )
    threshold: Number | None = define_setting(
        None,
        "Give the chance of more events than this: in each period, their total and a running year.",
        ge=0,
    )
    exposure: Positive | None = define_setting(
        None, "Of each coming period, in units of `exposure.per`. Default: as lately."
    )


class AlertSettings(Section):
    rate: Probability = define_setting(
        0.05, "At most about this share of ordinary periods is unusual."
    )
    direction: Literal["both", "high", "low"] = define_setting(
        "both", "`high` calls only a rise unusual, and `low` only a fall."
    )
    command: Text | None = define_setting(
        None, "A shell command to run for each new alert, until it succeeds."
    )
    timeout_seconds: Positive = define_setting(60, "How long the command may run for one alert.")


class GroupPrior(Section):
    shape: tuple[Positive, Positive] = define_setting(
        ..., "Gamma `[shape, rate]` on the groups' shape."
    )
    rate: tuple[Positive, Positive] = define_setting(
        ..., "Gamma `[shape, rate]` on the groups' rate."
    )


class InterventionSettings(Section):
    date: Span = define_setting(..., "The first day or period after the change.")
    end: Span | None = define_setting(
        None, "The last day or period to compare. Default: one year on, or three for yearly data."
    )
    treated: Texts = define_setting(
        [], "The groups that were changed. The others are their controls."
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_date(cls, value: Any) -> Any:
        is_section = isinstance(value, dict | cls) and "from" not in dict(value)
        return value if is_section else {"date": value}

    @model_serializer
    def _to_config_value(self) -> Any:
        values = {key: value for key, value in self if value}
        return values if len(values) > 1 else self.date


class Settings(AggregationSettings):
    source: Texts = define_setting(..., "A URL, path or glob, or a list of them.", min_length=1)
    name: str = define_setting(
        "events",
        "Results go to `results/<name>/`. Default: the config file's name.",
        pattern=f"^{NAME_PATTERN}$",
    )
    offline: bool = define_setting(False, "Make no request; use the last good snapshot.")
    offline_copies: dict[str, Text] = define_setting(
        {}, "`{URL: path}`: a `period,count` table that may stand in for that URL only."
    )
    timeout_seconds: Positive = define_setting(
        15, "How long a server may stay silent, in each of 3 tries."
    )
    contact: str | None = define_setting(
        None, "An email or web address to send in the User-Agent.", pattern="^[ -~]{1,200}$"
    )
    accept_shrinkage: bool = define_setting(
        False, "Publish although the source lost much of its past."
    )
    accept_growth: bool = define_setting(
        False, "Publish although the source's rows seem to be repeated."
    )

    prior: Prior = define_setting(Prior(), "`jeffreys` (the default), or one of the forms below.")
    group_prior: GroupPrior | None = define_setting(
        None, "Replaces the unit-free default hyperprior."
    )
    reference: Text | None = define_setting(
        None, "Give each group's rate as a multiple of this group's."
    )
    standard: dict[str, Annotated[Number, Field(ge=0)]] | None = define_setting(
        None, "`{stratum: weight}` to standardise to. Default: all groups' combined exposure."
    )
    interval: Probability = define_setting(0.9, "The probability of every interval.")
    seed: int = define_setting(2200, "For every simulation but those of the moving rate.", ge=0)
    forecast: ForecastSettings = define_setting(ForecastSettings(), "The coming periods.")
    before_after: InterventionSettings | None = define_setting(
        None, "A date, or the keys below: compare what followed with what was to be expected."
    )
    alert: AlertSettings = define_setting(
        AlertSettings(), "The verdict on each new or revised period."
    )

    events: Text = define_setting(
        "events", "What is counted, in the plural, as the report should say it."
    )
    title: Text | None = define_setting(None, "The report's question.")
    credit: Text | None = define_setting(None, "Who collected the data.")
    licence: Text | None = define_setting(None, "The data's licence.")
    limits: Texts = define_setting([], "Sentences to add to the report's limits.")

    @model_validator(mode="after")
    def _validate_group_settings(self) -> Self:
        group_settings = {
            "group_prior": self.group_prior,
            "reference": self.reference,
            "suppress_below": self.suppress_below,
            "before_after.treated": self.before_after and self.before_after.treated,
        }
        if not self.columns.group and (
            given := [key for key in group_settings if group_settings[key]]
        ):
            raise ValueError(f"{given[0]}: needs columns.group")
        if self.standard is not None and not (self.columns.stratum and any(self.standard.values())):
            raise ValueError("standard: needs columns.stratum, and a weight above zero")
        return self

    def to_public_dict(self) -> dict[str, Any]:
        """The effective config as JSON values, without secrets."""

        values = self.model_dump(mode="json", exclude=OPERATIONAL_SETTINGS)
        values["source"] = [_redact_location(location) for location in self.source]
        values["exposure"]["source"] = self.exposure.source and _redact_location(
            self.exposure.source
        )
        values["prior"] = self.prior.model_dump(mode="json", exclude_none=True) or "jeffreys"
        return values

    def restrict_to[Subset: ParseSettings](self, settings_class: type[Subset]) -> Subset:
        """Return only the settings of `settings_class`. No number depends on `exposure.unit`."""
        values = {key: value for key, value in self if key in settings_class.model_fields}
        # These become a rule's params, which `snakemake --report` publishes.
        source = self.exposure.source and _redact_location(self.exposure.source)
        values["exposure"] = self.exposure.model_copy(update={"unit": None, "source": source})
        return settings_class.model_construct(**values)
