"""YAML whose scalars stay as they were typed, for pydantic to convert."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from eventrate import urls
from eventrate.config.errors import ConfigCode
from eventrate.errors import ConfigError

TAG_PREFIX = "tag:yaml.org,2002:"


class DuplicateKeyError(yaml.YAMLError):
    pass


class StringScalarLoader(yaml.SafeLoader):
    """YAML 1.1 would make numbers of 06, 1.10 and 12:30, and a boolean of NO."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                line_number = key.start_mark.line + 1
                raise DuplicateKeyError(
                    f"`{key.value}` is set twice, the second time on line {line_number}."
                )
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


StringScalarLoader.yaml_implicit_resolvers = {}
for tag, pattern in {"null": "^(~|null|)$", "bool": "^(true|false)$", "merge": "^<<$"}.items():
    StringScalarLoader.add_implicit_resolver(TAG_PREFIX + tag, re.compile(pattern), None)


def _parse_yaml(text: str | bytes, display_name: str) -> Any:
    try:
        return yaml.load(text, StringScalarLoader)
    except yaml.MarkedYAMLError as error:
        # The full message quotes the line, which may hold a secret.
        location = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        message = f"{display_name} is not valid YAML{location}: {error.problem}."
        raise ConfigError(message, ConfigCode.INVALID_YAML) from None
    except (ValueError, yaml.YAMLError) as error:
        is_duplicate = isinstance(error, DuplicateKeyError)
        code = ConfigCode.DUPLICATE_KEY if is_duplicate else ConfigCode.INVALID_YAML
        raise ConfigError(urls.redact(f"{display_name} cannot be read: {error}"), code) from None


def read_config(file: Path) -> dict[str, Any]:
    """Return the keys and values in the config `file`, not yet validated."""
    if not file.is_file():
        raise ConfigError(f"There is no config file {file}.", ConfigCode.FILE_MISSING)
    config = _parse_yaml(file.read_bytes(), file.name)
    if not isinstance(config, dict):
        message = f"{file.name} must hold settings, one `key: value` to a line."
        raise ConfigError(message, ConfigCode.NOT_A_MAPPING)
    return config


def read_overrides(arguments: Sequence[str]) -> dict[str, Any]:
    """Return the settings in `arguments`, the `key=value` words after `--config`."""
    overrides = {}
    for argument in arguments:
        key, separator, value = argument.partition("=")
        if not separator:
            message = urls.redact(f"--config takes words such as period=month, not {key!r}.")
            raise ConfigError(message, ConfigCode.INVALID_OVERRIDE)
        is_yaml = value.startswith(("[", "{")) or value in ("", "null")
        overrides[key] = _parse_yaml(value, f"--config {key}") if is_yaml else value
    return overrides
