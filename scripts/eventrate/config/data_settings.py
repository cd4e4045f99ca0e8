"""The settings that decide the counts. A stage is redone when any setting of its class changes."""

from datetime import date
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_serializer,
    model_validator,
)

from eventrate import period_labels
from eventrate.config.field_types import (
    Number,
    Positive,
    Section,
    Span,
    Text,
    Texts,
    as_list,
    define_setting,
    validate_span,
)
from eventrate.holiday_dates import parse_holidays

DateColumns = Annotated[Texts, Field(max_length=3)]
Values = Annotated[list[bool | str], BeforeValidator(as_list)]


def _validate_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("is not an encoding such as cp1252 or utf-16") from None
    return name


Encoding = Annotated[Text, AfterValidator(_validate_encoding)]


class FilterBounds(Section):
    excluded: Values = Field([], alias="not")
    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _validate_not_empty(self) -> Self:
        if not self.to_config_value():
            raise ValueError("needs `not`, `min` or `max`")
        return self

    @model_serializer
    def to_config_value(self) -> dict[str, Any]:
        bounds = {"not": self.excluded or None, "min": self.min, "max": self.max}
        return {key: value for key, value in bounds.items() if value is not None}


FilterRule = list[bool | str] | FilterBounds
Filter = dict[
    str,
    Annotated[
        Annotated[Values, Field(min_length=1), Tag("values")]
        | Annotated[FilterBounds, Tag("limits")],
        Discriminator(lambda rule: "limits" if isinstance(rule, dict | FilterBounds) else "values"),
    ],
]


def serialize_filter(rules: Filter) -> dict[str, Any]:
    """Return each column's rule in `rules` as a config would write it."""
    return {
        column: rule.to_config_value() if isinstance(rule, FilterBounds) else rule
        for column, rule in rules.items()
    }


class Columns(Section):
    date: DateColumns | None = define_setting(
        None,
        "The date column, or a list such as `[year, month]`. Default: `date`. A count table also "
        "tries `period`, `year`, `quarter`, `month` and `week`; `[]` says that it has no dates.",
    )
    id: Text | None = define_setting(None, "Rows with the same id are one event, across files too.")
    count: Text | None = define_setting(
        None, "Makes the source a count table. A blank count is missing."
    )
    exposure: Text | None = define_setting(
        None, "In a count table: hours, kilometres, people and so on."
    )
    group: Text | Texts | None = define_setting(
        None, "Compare the rates of the groups in this column, or in several: `[city, state]`."
    )
    stratum: Text | None = define_setting(
        None, "Standardise the groups' rates by this, such as age."
    )
    reported: Text | None = define_setting(None, "The date on which each event was reported.")

    @property
    def groups(self) -> list[str]:
        return as_list(self.group)


class ExposureColumns(Section):
    value: Text = define_setting("population", "The exposure itself.")
    date: DateColumns | None = define_setting(
        None, "Found as for a count table. Without dates, a population is held fixed."
    )
    group: Text | Texts | None = define_setting(None, "Default: the same as `columns.group`.")
    stratum: Text | None = define_setting(None, "Default: the same name as `columns.stratum`.")


class Exposure(Section):
    source: Text | None = define_setting(
        None, "A separate table of exposure by period, group or both."
    )
    columns: ExposureColumns = define_setting(ExposureColumns(), "That table's columns.")
    filter: Filter = define_setting({}, "As `filter`, for that table alone.")
    wide: bool = define_setting(False, "As `wide`, for that table.")
    sheet: Text | None = define_setting(None, "As `sheet`, for that table.")
    encoding: Encoding | None = define_setting(None, "That table's, if it differs from `encoding`.")
    same_across: Texts | None = define_setting(
        None,
        "Columns, such as `cause`, across which rows repeat one exposure, so that it counts once. "
        "`[]` says that equal exposures are separate.",
    )
    per_row: Positive | None = define_setting(None, "The exposure of every row of a count table.")
    kind: Literal["population", "amount"] | None = define_setting(
        None,
        "A `population` is multiplied by the years that it was observed; an `amount` is added up. "
        "Asked for where it matters, unless the column's name and values agree. A separate table "
        "with no dates is a population.",
    )
    unit: Text | None = define_setting(
        None, "The word after `per` in the report, such as `km` or `people`."
    )
    per: Positive = define_setting(
        1, "Give rates per this many units. The prior is in that unit too."
    )


class Window(Section):
    start: Span | None = define_setting(None, "The first day or period that was observed.")
    end: Span | None = define_setting(None, "The last day or period that was observed.")

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.start and self.end:
            validate_span(f"{self.start}..{self.end}")
        return self


class ParseSettings(Section):
    """How one file is parsed."""

    columns: Columns = define_setting(
        Columns(), "Names match whatever their case, padding or underscores."
    )
    sheet: Text | None = define_setting(
        None, "A workbook's sheet, or a file in a zip. Default: the one that has the columns."
    )
    encoding: Encoding | None = define_setting(
        None, "Of text that is not UTF-8: `cp1252`, `utf-16` and so on."
    )
    quoted: bool = define_setting(True, "`false` if quotation marks in the file are ordinary text.")
    wide: bool = define_setting(
        False, "The periods are column names, and the counts stand under them."
    )
    fill_down: Texts | None = define_setting(
        None, "Columns in which a blank means the same as above."
    )
    zero_marks: Annotated[list[str], BeforeValidator(as_list)] = define_setting(
        [], "Signs that stand for a count of zero, such as `-`, or `''` for an empty cell."
    )
    year_start: int = define_setting(
        1, "The month in which years start. With 4, one is `2019/20`.", ge=1, le=12
    )
    years_named_by: Literal["start", "end", "calendar"] | None = define_setting(
        None, "Whether a fiscal year written `2020` starts in that year, or ends in it."
    )
    week_start: period_labels.Weekday = define_setting(
        "monday", "`monday` for ISO weeks, `sunday` for the CDC's."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = define_setting(
        None, "Decides dates such as `01/02/03` when the column cannot."
    )
    decimal: Literal["point", "comma"] | None = define_setting(
        None, "Decides numbers such as `1.234` when the column cannot."
    )
    timezone: Text | None = define_setting(
        None, "The calendar for timestamps that carry an offset. Default: the date as written."
    )
    filter: Filter = define_setting(
        {},
        "Count only rows that match in every column: `{state: [CA, OR], sex: {not: All}, "
        "age: {min: 0, max: 17}}`.",
    )
    not_personal: Texts = define_setting(
        [], "Columns that identify no person, though they look like names or email addresses."
    )
    bad_rows: Literal["stop", "set_aside"] = define_setting(
        "stop", "What to do with unreadable rows."
    )
    exposure: Exposure = define_setting(Exposure(), "What the rate is per. Default: a year.")

    undecided: Texts = define_setting(
        [], "Choices that `init` left open. A run stops until each of these settings is given."
    )
    count_rows: bool = define_setting(
        False, "Each row is one event, though the file looks like a table."
    )

    @field_validator("week_start", mode="before")
    @classmethod
    def _to_lower_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise ValueError("is not a time zone such as America/New_York") from None

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        columns = self.columns
        exposure = self.exposure
        is_decided = {
            "columns.date": columns.date is not None or self.wide,
            "columns.count": columns.count or self.count_rows or self.wide,
            "columns": columns != Columns() or self.wide,
        }
        for choice in self.undecided:
            if not is_decided.get(choice, dict(self).get(choice)):
                raise ValueError(
                    f"{choice}: is not chosen yet. Uncomment one of the lines that the config "
                    "offers for it"
                )
        is_table = columns.count or self.wide
        exposure_settings = {
            "columns.exposure": columns.exposure,
            "exposure.per_row": exposure.per_row,
            "exposure.source": exposure.source,
        }
        exposure_keys = [key for key, value in exposure_settings.items() if value]
        if len(exposure_keys) > 1:
            raise ValueError(f"{' and '.join(exposure_keys)}: give the exposure in one way only")
        if exposure_keys and not is_table and not exposure.source:
            raise ValueError(
                f"{exposure_keys[0]}: needs columns.count. An event log takes exposure.source"
            )
        if not exposure_keys and exposure != Exposure():
            raise ValueError(f"exposure: needs one of {', '.join(exposure_settings)}")
        if columns.id and is_table:
            raise ValueError("columns.id: is for event logs, and columns.count for count tables")
        if columns.stratum and not exposure_keys:
            raise ValueError(
                f"columns.stratum: needs an exposure, from one of {', '.join(exposure_settings)}"
            )
        if columns.reported and columns.date == []:
            raise ValueError("columns.reported: needs the events' own dates too")
        if self.count_rows and is_table:
            raise ValueError("count_rows: is for event logs, and columns.count for count tables")
        if columns.date == [] and not is_table:
            raise ValueError("columns.date: an event log needs dates")
        return self


class AggregationSettings(ParseSettings):
    """How parsed rows become counts by period."""

    as_of: date | None = define_setting(
        None, "When this copy was taken. Default: its download, or today."
    )
    period: period_labels.Frequency = define_setting(
        "year", "`year`, `quarter`, `month`, `week` or `day`."
    )
    window: Window = define_setting(
        Window(), "Declares what was observed. A log's empty periods in it are zeros."
    )
    exclude: Annotated[list[Span], BeforeValidator(as_list)] = define_setting(
        [], "Periods, years and ranges (`2020-03..2021-06`). Any overlap excludes a period."
    )
    holidays: str | tuple[date, ...] = define_setting(
        (), "A country or subdivision of the `holidays` package (`US`, `GB-ENG`), or dates."
    )
    settle_days: int | None = define_setting(
        None,
        "How long late reports keep coming. Default: learnt, or a sixth of the period.",
        ge=0,
        le=36500,
    )

    cumulative: bool | Texts | None = define_setting(
        None, "Whether the count is a running total; or a list of the columns that are."
    )
    add_up: Texts = define_setting(
        [], "Columns whose values are all separate, though one looks like a total."
    )
    repeated_rows: Literal["add", "once"] | None = define_setting(
        None, "For rows of a table that nothing tells apart: `add` them, or count copies `once`."
    )
    absent_rows: Literal["zero", "missing"] | None = define_setting(
        None, "What a row that a table lacks stands for. Default: zero only among small counts."
    )
    use_provisional: bool = define_setting(
        False, "Use rows that are marked provisional, or look unfinished."
    )
    not_renamed: Texts = define_setting(
        [], "Filtered columns in which a value that ends and another that begins really differ."
    )
    ids_restart: Literal["never", "year", "month", "day"] | None = define_setting(
        None, "How often `columns.id` starts again. Asked for if rows far apart share ids."
    )

    suppress_below: int | None = define_setting(
        None, "Hide each group's counts under this, and whatever would give them away.", ge=2
    )

    @field_validator("as_of", mode="before")
    @classmethod
    def _parse_date(cls, value: Any) -> Any:
        # Pydantic would take a bare number for seconds since 1970.
        return value and date.fromisoformat(str(value)[:10])

    @field_validator("holidays", mode="before")
    @classmethod
    def _parse_holidays(cls, value: Any) -> str | tuple[date, ...]:
        return parse_holidays([str(item) for item in as_list(value)])

    @model_validator(mode="after")
    def _validate_cumulative(self) -> Self:
        if self.cumulative is True and not (self.columns.count or self.wide):
            raise ValueError("cumulative: needs columns.count")
        return self
