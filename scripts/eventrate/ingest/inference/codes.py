"""Codes of the errors that `init` raises."""

from enum import StrEnum, auto


class InferenceCode(StrEnum):
    FILE_NOT_FOUND = auto()
    OUTPUT_EXISTS = auto()
    EMPTY_TABLE = auto()
    NO_DATES_OR_COUNTS = auto()
    TOO_MANY_AMBIGUITIES = auto()
