"""Detect columns of personal data, and keep their values out of groups and messages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from eventrate.errors import MAX_QUOTED_VALUES, format_values
from eventrate.ingest.issues import SuggestedSetting
from eventrate.ingest.word_lists import AGGREGATE_LABEL, TOTAL, WordList, normalize_name

# DuckDB (RE2) uses this too. The bounded repeats keep a search of a long field linear.
EMAIL_PATTERN = r"[^\s@]@[^\s@]{1,200}\.[A-Za-z]{2}"
REDACTED = "(redacted)"

_NAME = "(names?|nm|noms?|nombres?|nome|naam|namn|navn)"
_ROLE = (
    "(person|people|individual|victim|patient|decedent|deceased|subject|suspect|offender|"
    "defendant|inmate|prisoner|detainee|arrestee|civilian|officer|driver|passenger|employee|"
    "worker|staff|student|pupil|child|mother|father|parent|spouse|customer|client|member|"
    "resident|user|owner|contact|caller|complainant|witness|applicant|claimant|participant|"
    "doctor|physician|surgeon|nurse|pt|paciente|victima|victime)s?"
)
_QUALIFIER = r"(full|legal|preferred|display|complet[o]?|properties|attributes|\d+)"
PERSON_NAME = WordList(
    # `full name` alone is a person's, but `agency full name` is not.
    rf"^({_QUALIFIER}_?)*{_NAME}(_?{_QUALIFIER})*$ ^(victim|patient|decedent)$ "
    rf"{_ROLE}(_s)?(_?{_QUALIFIER})*_?{_NAME}\d* {_NAME}_?((of|de|del|du|do)_?)?(the_)?{_ROLE}$ "
    r"~(sur|fore|first|last|given|family|middle|maiden|nick)_?names?\d* [fl]name "
    "name_?(first|last|given|family|middle) vorname nachname familienname apellidos? prenoms? "
    "nom_de_famille cognome sobrenome voornaam achternaam 氏名 姓名 фамилия фио"
)


def contains_email(text: str) -> bool:
    return "@" in text and bool(re.search(EMAIL_PATTERN, text))


def _list_rule_values(rule: list[Any] | dict[str, Any]) -> list[str]:
    return list(map(str, rule.get("not", []) if isinstance(rule, dict) else rule))


@dataclass(frozen=True)
class PersonalColumns:
    """The columns of a table that hold personal data. Messages quote fields only through this.

    Args:
        keys: Their names, normalized by `normalize_name`.
        exempt_keys: The normalized names of the columns that `not_personal` lists.
    """

    keys: frozenset[str] = frozenset()
    exempt_keys: frozenset[str] = frozenset()

    def __contains__(self, column: str) -> bool:
        return normalize_name(column) in self.keys

    def __or__(self, other: PersonalColumns) -> PersonalColumns:
        return PersonalColumns(self.keys | other.keys, self.exempt_keys | other.exempt_keys)

    def is_exempt(self, column: str) -> bool:
        """Return whether `not_personal` lists a column.

        Args:
            column: The column's name, in any spelling.
        """
        return normalize_name(column) in self.exempt_keys

    def can_quote(self, column: str, values: Iterable[str]) -> bool:
        """Return whether values may appear in a message.

        Args:
            column: The column that they come from.
            values: Labels such as `Total` may be quoted even from a personal column.
        """
        if column in self:
            return all(
                not value or TOTAL.matches_all(value) or AGGREGATE_LABEL.matches_all(value)
                for value in values
            )
        # Detection reads only a sample, so another column may still contain an address.
        return self.is_exempt(column) or not any(map(contains_email, values))

    def quote(self, column: str, *values: str, max_count: int = MAX_QUOTED_VALUES) -> str:
        """Return values quoted for a message, or `REDACTED`.

        Args:
            column: The column that they come from.
            *values: The texts to quote.
            max_count: How many to quote. The rest are only counted.
        """
        return (
            format_values(list(values), max_count) if self.can_quote(column, values) else REDACTED
        )

    def redact_filter(self, rules: dict[str, Any]) -> dict[str, Any]:
        """Return a filter for a message, with the rules of personal columns redacted.

        Args:
            rules: The config's `filter`, by column.
        """
        return {
            column: rule if self.can_quote(column, _list_rule_values(rule)) else REDACTED
            for column, rule in rules.items()
        }

    def quote_invalid(self, value: str) -> str:
        """Return a field that failed to parse, which may be a name in the wrong column."""
        is_quotable = re.search(r"\d", value) or re.fullmatch("[a-z]+", value)
        may_be_name = self.keys and re.search(r"[^\W\d_]{2}", value)
        if not is_quotable or may_be_name or contains_email(value):
            return "the text"
        return format_values([value])


def suggest_exemption(column: str, not_personal: Sequence[str]) -> SuggestedSetting:
    """Return the setting that declares a column not to be personal.

    Args:
        column: The column to exempt.
        not_personal: The columns that the config already exempts.
    """
    return SuggestedSetting(
        "not_personal", [*not_personal, column], "if its values identify no person"
    )


def find_personal_columns(
    header: Sequence[str],
    sample: Sequence[Sequence[str]],
    aliases: dict[str, int],
    not_personal: Sequence[str],
) -> PersonalColumns:
    """Return the columns that are named for people's names, or that hold email addresses.

    Args:
        header: The table's column names.
        sample: Its first rows.
        aliases: The index of each column that the config names, since nested fields have two names.
        not_personal: Columns that are exempt, by either name.
    """
    exempt_keys = set(map(normalize_name, not_personal))
    personal_keys: set[str] = set()
    for index, column in enumerate(header):
        keys = {
            normalize_name(column),
            *(normalize_name(alias) for alias, i in aliases.items() if i == index),
        }
        if keys & exempt_keys:
            exempt_keys |= keys
        elif PERSON_NAME.occurs_in(column) or any(contains_email(row[index]) for row in sample):
            personal_keys |= keys
    return PersonalColumns(frozenset(personal_keys), frozenset(exempt_keys))
