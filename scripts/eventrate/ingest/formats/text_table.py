"""A file of any format, represented as a header and columns of text."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from eventrate.errors import ConfigError, DataError, format_values
from eventrate.ingest.formats.delimited import ENCODING_HINT, DelimitedFile, NumberedRows
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.personal_data import contains_email
from eventrate.ingest.word_lists import normalize_name

SAMPLE_ROW_COUNT = 5_000  # the rows that heuristics inspect in Python


@dataclass(frozen=True)
class TextTable:
    """A table whose fields have not been parsed.

    Args:
        display_name: What messages call the file.
        header: The column names.
        relation: SQL for the rows, as the text columns c0, c1 and so on.
        read_rows: Yields the same rows in Python. It is slow, so it is for samples and errors.
        file: The delimited file behind the table. None for Parquet and JSON.
        numeric_indices: The columns that the format declares to be numbers.
        timezones: The original time zone, if known, of each column of UTC instants, by index.
    """

    display_name: str
    header: list[str]
    relation: str
    read_rows: Callable[[], NumberedRows]
    file: DelimitedFile | None = None
    numeric_indices: frozenset[int] = frozenset()
    timezones: dict[int, str | None] = field(default_factory=dict)

    @classmethod
    def from_file(cls, file: DelimitedFile) -> TextTable:
        header = [name or f"column {i + 1}" for i, name in enumerate(file.header)]
        return cls(file.display_name, header, file.relation, file.read_rows, file)

    def _find_column_indices(self, name: str) -> list[int]:
        """A field of nested JSON also matches by the end of its dotted path."""
        key = normalize_name(name)
        header_keys = list(map(normalize_name, self.header))
        indices = [i for i, header_key in enumerate(header_keys) if header_key == key]
        if indices or self.file:
            return indices
        return [i for i, header_key in enumerate(header_keys) if header_key.endswith(f".{key}")]

    def has_column(self, name: str) -> bool:
        """Return whether a column exists.

        Args:
            name: Compared by `normalize_name`.
        """
        return bool(self._find_column_indices(name))

    @property
    def header_is_data(self) -> bool:
        """Whether the header has an email address, or a field that recurs in other records."""
        match_counts = (
            sum(map(operator.eq, row, self.header, strict=False)) for row in self.sample
        )
        # A header that is repeated between concatenated files matches in every field.
        recurs = sum(0 < count < len(self.header) for count in match_counts) > 1
        return bool(self.file) and (recurs or any(map(contains_email, self.header)))

    @property
    def column_listing(self) -> str:
        """A sentence for error messages that lists the columns, unless they may be data."""
        if self.header_is_data:
            return "Its first row seems to be data, so it is not shown. Add a header row."
        listing = f"Its columns are {format_values(self.header)}."
        if "\ufffd" in "".join(self.header):
            return f"{listing} It is not UTF-8. {ENCODING_HINT}."
        return listing

    def get_column_index(self, name: str) -> int:
        """Return a column's index, or raise unless exactly one column matches.

        Args:
            name: Compared by `normalize_name`. An exact match takes precedence.
        """
        indices = self._find_column_indices(name)
        if not indices:
            message = f"{self.display_name} has no column {name!r}. {self.column_listing}"
            raise ConfigError(message, ParseCode.COLUMN_NOT_FOUND)
        indices = [i for i in indices if self.header[i] == name] or indices
        if len(indices) > 1:
            raise DataError(
                f"{self.display_name} has more than one column named {name!r}. Rename one. If its "
                "header takes two rows, or two tables lie side by side, save it as one plain "
                "table.",
                ParseCode.DUPLICATE_COLUMN,
            )
        return indices[0]

    def get_column_sql(self, name: str) -> str:
        """Return the name that a column has in `relation`."""
        return f"c{self.get_column_index(name)}"

    def iterate_rows(self) -> NumberedRows:
        """Yield the rows that are not empty, and have a field for every column."""
        for row_number, fields in self.read_rows():
            if len(fields) >= len(self.header) and any(fields):
                yield row_number, fields

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first SAMPLE_ROW_COUNT rows."""
        return [fields for _, fields in islice(self.iterate_rows(), SAMPLE_ROW_COUNT)]

    def get_sample_values(self, index: int) -> list[str]:
        """Return the fields of one column in `sample` that are not empty."""
        return [fields[index] for fields in self.sample if fields[index]]
