"""Values as people type them in YAML or after `--config`."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from eventrate import period_labels


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,  # most are only ever validated as part of another
    )


def define_setting(default: Any, description: str, **constraints: Any) -> Any:
    """Return a pydantic field. Its `description` is published in docs/config.md."""
    return Field(default, description=description, **constraints)


def _parse_fraction(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str) and "/" in value:
        numerator, _, denominator = value.partition("/")
        try:
            return float(numerator) / float(denominator)
        except ValueError, ZeroDivisionError:
            raise ValueError("must be a number, such as 0.005, 1/200 or 5e-3") from None
    return value


def as_list(value: Any) -> Any:
    """Return `value` as a list, so that a setting may give one item without brackets."""
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def _format_span(value: Any) -> str:
    if isinstance(value, dict) and set(value) == {"from", "to"}:
        return f"{value['from']}..{value['to']}"
    return str(value)


def validate_span(text: str) -> str:
    """Valid in some calendar. Whether it fits the config's own is seen when it is used."""
    try:
        period_labels.parse_span(text, year_start=4, week_start="sunday")
    except ValueError:
        period_labels.parse_span(text)
    return text


Number = Annotated[float, BeforeValidator(_parse_fraction)]
Positive = Annotated[Number, Field(gt=0)]
Probability = Annotated[Number, Field(gt=0, lt=1)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Span = Annotated[str, BeforeValidator(_format_span), AfterValidator(validate_span)]
