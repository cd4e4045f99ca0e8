"""Parse counts and exposures, and infer one decimal mark for an entire column."""

import numpy as np
import pandas as pd

from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.dates import SUPERSCRIPTS

# The decimal mark and the thousands separator, by the value of the setting `decimal`.
SEPARATORS = {"point": (".", ","), "comma": (",", ".")}
# A missing or suppressed value: a text with no digit, a bound, a range, or a code such as -99.
MISSING_PATTERN = (
    r"(?i)\D*|\(?([<>≤≥]=?|(less|fewer) than|under|unter|moins de|menos de) ?\d+\W*|"
    r"\d+ or (less|fewer)|\d\d? ?(-|\u2013|to|a|bis) ?\d\d?|-(9{2,}|8{2,})(\.0+)?"
)
# A status flag after a number. The letters k and m are multipliers, so they are not flags.
FLAG_PATTERN = (
    r"(?<=\d)( ?[*†‡]+| ?[(\[]([a-zA-Z*]{1,3}|note ?\d+)[)\]]| [bdeprsu]{1,3}|[pPrRe]| [PRE])$"
)
PROVISIONAL_FLAG_PATTERN = r"\d ?[(\[]?[a-z]{0,2}[*†‡pPeE][a-z]?[)\]]?$"
# A count such as 9999 is a code for "missing" if it exceeds this multiple of this quantile.
SENTINEL_MULTIPLE = 20
SENTINEL_QUANTILE = 0.9


def _convert_texts(texts: pd.Series, decimal_mark: str, thousands_separator: str) -> pd.Series:
    """Return NaN for a text that is not a finite number under these separators."""
    separator = rf"[{thousands_separator} '\u2019]"
    # Groups of three digits, or the Indian 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    fraction = rf"(?:[{decimal_mark}]\d*)?"
    pattern = rf"[+-]?(?:(?:{grouped}){fraction}|\d*{fraction}(?:[eE][+-]?\d+)?)"
    digits = texts.str.replace(separator, "", regex=True).str.replace(decimal_mark, ".")
    digits = digits.where(texts.str.fullmatch(pattern))
    numbers = pd.to_numeric(digits, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def parse_numbers(
    raw_texts: list[str], is_count: bool, delimiter: str | None, decimal: str | None, location: str
) -> pd.DataFrame:
    """Parse the distinct texts of one column.

    Args:
        raw_texts: The texts as written.
        is_count: Whether the values should be integers.
        delimiter: The file's delimiter, which is evidence for the decimal mark.
        decimal: "point" or "comma", or None to infer it.
        location: The file and the column, as the subject of an error message.

    Returns:
        A row for each text, with the columns `text`, `number` (NaN if missing or invalid),
        `is_missing` (missing or suppressed) and `is_provisional`.
    """
    originals = pd.Series(raw_texts, dtype=object)
    texts = originals.str.replace(SUPERSCRIPTS, "*", regex=True)
    texts = texts.str.normalize("NFKC").str.strip().str.replace("\u2212", "-")
    is_missing = texts.str.fullmatch(MISSING_PATTERN).astype(bool)
    is_provisional = texts.str.contains(PROVISIONAL_FLAG_PATTERN).astype(bool)
    texts = texts.str.replace(FLAG_PATTERN, "", regex=True).mask(is_missing, "")
    candidates = {
        name: _convert_texts(texts, *separators) for name, separators in SEPARATORS.items()
    }
    decimal = decimal or _infer_decimal_mark(texts, candidates, is_count, delimiter, location)
    numbers = candidates[decimal]
    if is_count:
        is_nines = texts.str.fullmatch("9{4,}").astype(bool)
        threshold = SENTINEL_MULTIPLE * numbers[~is_nines].quantile(SENTINEL_QUANTILE)
        is_missing |= is_nines & (numbers > threshold)
    return pd.DataFrame(
        {
            "text": originals,
            "number": numbers.mask(is_missing),
            "is_missing": is_missing,
            "is_provisional": is_provisional,
        }
    )


def _infer_decimal_mark(
    texts: pd.Series,
    candidates: dict[str, pd.Series],
    is_count: bool,
    delimiter: str | None,
    location: str,
) -> str:
    with_point = candidates["point"]
    with_comma = candidates["comma"]
    if with_point.count() != with_comma.count():
        return "point" if with_point.count() > with_comma.count() else "comma"
    ambiguous_texts = texts[(with_point != with_comma) & with_point.notna() & with_comma.notna()]
    if ambiguous_texts.empty:
        return "point"
    if is_count:
        integer_marks = [
            name for name, numbers in candidates.items() if not (numbers.dropna() % 1).any()
        ]
        if integer_marks == ["point"] or (integer_marks == ["comma"] and delimiter != ","):
            return integer_marks[0]
        # 1,000 is a thousand, but 1.000 may be a 1 that a program padded.
        if len(integer_marks) == 2 and not ambiguous_texts.str.contains(".", regex=False).any():
            return "point"
    elif delimiter == ",":
        return "point"
    example = ambiguous_texts.iloc[0]
    raise AmbiguousInputError(
        f"{location} has {example!r}, which could have a decimal mark or a thousands separator.",
        [
            SuggestedSetting("decimal", "comma", "1.234 is over a thousand"),
            SuggestedSetting("decimal", "point", "1,234 is over a thousand"),
        ],
        code=ParseCode.AMBIGUOUS_DECIMAL_MARK,
        values=[example],
    )
