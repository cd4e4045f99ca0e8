"""Classify the columns of a sample as counts, exposures, identifiers or categories."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.numbers import parse_numbers
from eventrate.ingest.validation.exposure import is_population_name
from eventrate.ingest.word_lists import AMOUNT, CODE, COUNT, WordList, split_words

DERIVED_MEASURE_WORDS = WordList(
    "rates? ratio % pct percent~ per\\d* avg average mean median expected excess lower~ upper~ ci "
    "incidence inzidenz share change taux tasa taxa tasso quote prozent anteil"
)
ATTRIBUTE_WORDS = WordList(
    "age alter edad idade eta sex gender lat~ lon~ lng ^x$ ^y$ hour minute weekday wochentag "
    "day_of_week precinct district ward class type severity"
)

PRETEST_SIZE = 100  # about this many values are parsed first, to reject a column cheaply
# A column is numeric if these shares of its distinct texts are numbers:
MIN_NUMERIC_SHARE_OF_UNSUPPRESSED = 0.8
MIN_NUMERIC_SHARE = 0.5
MIN_TEXTS_FOR_NUMERIC_SHARE = 5  # among fewer texts, a few suppression marks are the majority
MIN_ROWS_FOR_ROW_NUMBER = 3  # fewer counts may be consecutive by chance
MIN_SEQUENTIAL_SHARE = 0.6  # of the rows, in which a row number increases by 1
MIN_ROWS_PER_CODE = 2  # the typical value of a code recurs
MIN_BALANCE = 0.8  # smallest over largest frequency, for a code that occurs once at each date
# An identifier has more distinct values than this, and than one for this many rows.
MAX_CODE_CARDINALITY = 20
MAX_ROWS_PER_ID = 3
MAX_FRACTIONAL_SHARE = 0.1  # of the values of a count column
MIN_ROWS_FOR_INDICATOR = 5  # in fewer rows, counts too may take only two values


@dataclass(frozen=True)
class ColumnTypes:
    """A sample's columns, other than its dates, by the role that they could have.

    Args:
        categories: Labels and codes that recur.
        ids: Identifiers of events.
        counts: Possible counts, with their values.
        exposures: Possible exposures.
        derived: Numbers that are not counts, such as rates.
    """

    categories: list[str]
    ids: list[str] = field(default_factory=list)
    counts: dict[str, pd.Series] = field(default_factory=dict)
    exposures: list[str] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)


def subsample_texts(texts: list[str]) -> list[str]:
    return texts[:: 1 + len(texts) // PRETEST_SIZE]


def _parse_texts(texts: list[str], delimiter: str | None) -> pd.DataFrame:
    """Parse numbers. If the decimal separator is ambiguous, choose it from the delimiter."""
    try:
        return parse_numbers(texts, True, delimiter, None, "")
    except AmbiguousInputError as error:
        suggestion = error.issue.suggestions[1 if delimiter == "," else 0]
        return parse_numbers(texts, True, delimiter, suggestion.value, "")


def parse_numeric_column(column: pd.Series, delimiter: str | None) -> pd.Series | None:
    """Return the numbers in a column of texts, or None if it is not numeric."""
    texts = column.unique().tolist()
    for tested_texts in (subsample_texts(texts), texts):
        parsed = _parse_texts(tested_texts, delimiter)
        numeric_share = parsed.number[~parsed.is_missing].notna().mean()
        if not parsed.number.count() or numeric_share < MIN_NUMERIC_SHARE_OF_UNSUPPRESSED:
            return None
    has_few_numbers = parsed.number.count() < MIN_NUMERIC_SHARE * len(texts)
    if has_few_numbers and len(texts) >= MIN_TEXTS_FOR_NUMERIC_SHARE:
        return None
    return column.map(parsed.set_index("text").number)


def _is_row_number(name: str, numbers: pd.Series | None) -> bool:
    if numbers is None or len(numbers) < MIN_ROWS_FOR_ROW_NUMBER or COUNT.occurs_in(name):
        return False
    return numbers.iloc[0] in (0, 1) and (numbers.diff() == 1).mean() >= MIN_SEQUENTIAL_SHARE


def _is_identifier(name: str, column: pd.Series) -> bool:
    if not CODE.occurs_in(name) or COUNT.occurs_in(name):
        return False
    return column.nunique() > max(len(column) / MAX_ROWS_PER_ID, MAX_CODE_CARDINALITY)


def _is_exposure_name(name: str) -> bool:
    # An amount with a digit, such as "5 years", labels an age group.
    return is_population_name(name) or (AMOUNT.occurs_in(name) and not re.search(r"\d", name))


def _is_numeric_code(
    name: str, sample: pd.DataFrame, days: pd.Series, text_columns: list[str]
) -> bool:
    column = sample[name]
    is_constant = column.nunique() == 1
    if COUNT.occurs_in(name) and not re.search("(id|code)$", split_words(name)):
        return False
    if CODE.occurs_in(name) or column.str.match(r"0\d+$").any():
        return True
    if ATTRIBUTE_WORDS.occurs_in(name) and (is_constant or not re.search(r"\d", name)):
        return True
    frequencies = column.value_counts()
    if frequencies.median() < MIN_ROWS_PER_CODE or is_constant:
        return False
    # A code is a function of a recurring label or date, or takes each value equally often.
    others = [*(sample[text_column] for text_column in text_columns), days]
    recurring = [other for other in others if other.nunique() <= len(sample) / MIN_ROWS_PER_CODE]
    if any(column.groupby(other).nunique().max() == 1 for other in recurring):
        return True
    is_balanced = frequencies.min() >= MIN_BALANCE * frequencies.max()
    return is_balanced and 1 < days.nunique() <= frequencies.max()


def _drop_indicators(counts: dict[str, pd.Series]) -> None:
    """Remove the binary columns from `counts`, unless no other column would remain."""
    indicators = [
        name
        for name, values in counts.items()
        if values.nunique() <= 2 and not COUNT.occurs_in(name)
    ]
    if len(indicators) < len(counts):
        for name in indicators:
            del counts[name]


def classify_columns(sample: pd.DataFrame, days: pd.Series, delimiter: str | None) -> ColumnTypes:
    """Classify columns by their names and values.

    Args:
        sample: Texts, without the date columns.
        days: Each row's date. Constant if the table is undated.
        delimiter: The file's field delimiter, if it is a text file.
    """
    numbers_by_name = {
        name: parse_numeric_column(sample[name], delimiter) for name in sample.columns
    }
    text_columns = [name for name, numbers in numbers_by_name.items() if numbers is None]
    types = ColumnTypes(categories=list(text_columns))
    for index, (name, numbers) in enumerate(numbers_by_name.items()):
        has_code_name = CODE.occurs_in(name)
        if _is_row_number(name, numbers) and (index == 0 or has_code_name):
            if days.nunique() == 1 and not has_code_name:
                types.categories.append(name)
        elif _is_identifier(name, sample[name]):
            types.ids.append(name)
        elif numbers is None:
            continue
        elif DERIVED_MEASURE_WORDS.occurs_in(name):
            types.derived.append(name)
        elif _is_exposure_name(name):
            types.exposures.append(name)
        elif np.mean(numbers.dropna() % 1 != 0) > MAX_FRACTIONAL_SHARE:
            types.derived.append(name)
        elif _is_numeric_code(name, sample, days, text_columns):
            types.categories.append(name)
        else:
            types.counts[name] = numbers
    if len(sample) >= MIN_ROWS_FOR_INDICATOR:
        _drop_indicators(types.counts)
    return types
