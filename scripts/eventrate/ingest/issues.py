"""What a check found in the data, and the settings that would resolve it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from eventrate.errors import DataError


def format_yaml_value(value: Any) -> str:
    """Return `value` as YAML on one line."""
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class SuggestedSetting:
    """One line that the user could add to the config."""

    key: str  # dotted, such as exposure.kind
    value: Any
    meaning: str

    def __str__(self) -> str:
        section, _, key = self.key.rpartition(".")
        needs_no_quotes = isinstance(self.value, str) and re.fullmatch("[a-z_]+", self.value)
        value = self.value if needs_no_quotes else format_yaml_value(self.value)
        location = f" under `{section}`" if section else ""
        return f"`{key}: {value}`{location} ({self.meaning})"


class Severity(StrEnum):
    NOTICE = auto()  # shown in the terminal and on the report's first screen
    ERROR = auto()  # stops the run


@dataclass(frozen=True)
class ValidationIssue:
    """A finding about the data. Logic and tests use its code, never its message.

    Args:
        code: A member of the enum of the package that made the check.
        message: One or more sentences for the user.
        severity: Whether the run continues.
        column: The column concerned, if there is one.
        values: The values concerned. Never those of a personal column.
        suggestions: Settings that would each resolve the issue, the likeliest first.
    """

    code: StrEnum
    message: str
    severity: Severity = Severity.NOTICE
    column: str | None = None
    values: Sequence[str] = ()
    suggestions: Sequence[SuggestedSetting] = ()

    def __str__(self) -> str:
        if not self.suggestions:
            return self.message
        return f"{self.message} Set {' or '.join(map(str, self.suggestions))}."


class AmbiguousInputError(DataError):
    """An input can be read in more than one way, and a setting would decide it.

    Args:
        message: What is ambiguous.
        suggestions: As in ValidationIssue, as are `code`, `column` and `values`.
        is_likely: Whether `init` may write the first suggestion into the config. A run never
            adopts one.
    """

    def __init__(
        self,
        message: str,
        suggestions: Sequence[SuggestedSetting] = (),
        *,
        code: StrEnum,
        is_likely: bool = False,
        column: str | None = None,
        values: Sequence[str] = (),
    ) -> None:
        self.issue = ValidationIssue(code, message, Severity.ERROR, column, values, suggestions)
        self.is_likely = is_likely
        super().__init__(str(self.issue), code)
