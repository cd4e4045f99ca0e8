"""The causes of a config that cannot be used."""

from collections.abc import Sequence
from enum import StrEnum, auto

from eventrate.errors import ConfigError


class ConfigCode(StrEnum):
    FILE_MISSING = auto()
    INVALID_YAML = auto()
    DUPLICATE_KEY = auto()
    NOT_A_MAPPING = auto()
    INVALID_OVERRIDE = auto()
    CONFLICTING_SOURCES = auto()
    INVALID_ANALYSES = auto()
    INVALID_NAME = auto()
    INVALID_SETTING = auto()
    INVALID_SOURCE = auto()


class InvalidSettingError(ConfigError):
    """Settings failed validation.

    Args:
        message: Names each setting and what is wrong with it.
        keys: The dotted keys. One is empty if only a combination of settings is invalid.
    """

    def __init__(self, message: str, keys: Sequence[str] = ()) -> None:
        super().__init__(message, ConfigCode.INVALID_SETTING)
        self.keys = list(keys)
