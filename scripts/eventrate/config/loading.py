"""From config files and `--config` values to Settings."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eventrate import urls
from eventrate.config.errors import ConfigCode, InvalidSettingError
from eventrate.config.prior import PRIOR_FORMS
from eventrate.config.schema import NAME_PATTERN, Settings
from eventrate.config.yaml_loading import read_config
from eventrate.errors import MAX_QUOTED_CHARACTERS, ConfigError, Problem

NAME_RULE = "may hold only letters, digits, dots, dashes and underscores"
# Top-level keys that are not settings. `custom` is for the user's own rules.
STRUCTURAL_KEYS = ("analyses", "custom")
MIN_SUGGESTION_SIMILARITY = 0.75  # about one wrong letter in four


@dataclass(frozen=True)
class ConfigLayer:
    """Settings from one file or from the command line. Later layers override earlier ones."""

    values: Mapping[str, Any]
    directory: Path  # which its paths are relative to
    file_name: str | None = None


@dataclass(frozen=True)
class Config:
    settings: Settings
    directories: dict[str, Path]  # the base directory of each setting that holds paths


def _get_dotted_key(error: Mapping[str, Any]) -> str:
    return ".".join(str(part) for part in error["loc"] if not isinstance(part, int))


def _describe_error(error: Mapping[str, Any]) -> str:
    key = _get_dotted_key(error)
    if error["type"] == "extra_forbidden":
        known_keys = [*Settings.model_fields, *STRUCTURAL_KEYS]
        similar_keys = difflib.get_close_matches(key, known_keys, 1, MIN_SUGGESTION_SIMILARITY)
        suggestion = f" (did you mean {similar_keys[0]}?)" if similar_keys else ""
        return f"{key}: is not a setting{suggestion}."
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "string_pattern_mismatch" and key == "name":
        message = NAME_RULE
    # A section is not quoted, nor is the command, since either may hold a secret.
    if isinstance(error["input"], str | int | float) and key not in ("alert", "alert.command"):
        message += f" (got {urls.redact(str(error['input']))[:MAX_QUOTED_CHARACTERS]!r})"
    return f"{key}: {message}." if key else f"{message}."


def validate_settings(config: Mapping[str, Any]) -> Settings:
    """Return the settings of one analysis.

    Args:
        config: Its keys and values, as YAML or a manifest has them.

    Raises:
        InvalidSettingError: With every invalid setting in one message.
    """
    try:
        return Settings.model_validate(config)
    except ValidationError as validation_error:
        errors = validation_error.errors()
    descriptions = " ".join(dict.fromkeys(map(_describe_error, errors)))
    message = urls.redact(f"The config cannot be used. {descriptions}")
    raise InvalidSettingError(message, list(dict.fromkeys(map(_get_dotted_key, errors))))


def _merge_values(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        are_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        # A complete prior replaces the old one, since half of each form would mean nothing.
        if are_sections and not (key == "prior" and set(value) in PRIOR_FORMS):
            value = _merge_values(base[key], value)
        merged[key] = value
    return merged


def _list_path_settings(values: Mapping[str, Any]) -> list[str]:
    keys = [key for key in ("source", "offline_copies") if key in values]
    exposure = values.get("exposure")
    if isinstance(exposure, Mapping) and "source" in exposure:
        keys.append("exposure")
    return keys


def read_config_layers(files: Sequence[Path]) -> list[ConfigLayer]:
    """Return a layer for each of `files`, of which at most one may set `source`."""
    layers = [ConfigLayer(read_config(file), file.absolute().parent, file.name) for file in files]
    file_names = [str(layer.file_name) for layer in layers if layer.values.get("source")]
    if len(file_names) > 1:
        raise ConfigError(
            f"{' and '.join(file_names)} each set `source`, so merging them would publish one's "
            "data under the other's title. Run them one at a time, or list them under `analyses:`.",
            ConfigCode.CONFLICTING_SOURCES,
        )
    return layers


def _get_analyses(layer: ConfigLayer) -> dict[str, Mapping[str, Any]]:
    analyses = layer.values.get("analyses") or {}
    if not isinstance(analyses, Mapping) or not all(
        isinstance(values or {}, Mapping) for values in analyses.values()
    ):
        message = "analyses: write each as a name and its settings, such as `national: {}`."
        raise ConfigError(message, ConfigCode.INVALID_ANALYSES)
    for name, values in analyses.items():
        if values and values.keys() & {"name", "analyses"}:
            message = f"analyses: {name} is named by its key, and cannot hold more analyses."
            raise ConfigError(message, ConfigCode.INVALID_ANALYSES)
    return {str(name): values or {} for name, values in analyses.items()}


def _get_default_name(layers: Sequence[ConfigLayer]) -> str:
    file_names = [layer.file_name for layer in layers if layer.file_name] or ["events"]
    return re.sub(r"[^\w.-]+|^\W", "_", Path(file_names[-1]).stem)


def _merge_layers(
    layers: Sequence[ConfigLayer], analysis_name: str | None
) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return one analysis's values, and the base directory of each setting that holds paths."""
    values: dict[str, Any] = {}
    directories: dict[str, Path] = {}
    for layer in layers:
        for overrides in (layer.values, _get_analyses(layer).get(analysis_name or "", {})):
            values = _merge_values(values, overrides)
            directories |= dict.fromkeys(_list_path_settings(overrides), layer.directory)
    # `key:` with nothing after it is how YAML looks once a value is commented out.
    values = {
        key: value
        for key, value in values.items()
        if value is not None and key not in STRUCTURAL_KEYS
    }
    name = analysis_name or values.get("name", _get_default_name(layers))
    if not re.fullmatch(NAME_PATTERN, str(name)) or name == "index.html":
        message = f"The name {name!r} cannot be used. A name {NAME_RULE}."
        raise ConfigError(message, ConfigCode.INVALID_NAME)
    return values | {"name": name}, directories


def load_configs(layers: Sequence[ConfigLayer]) -> dict[str, Config | Problem]:
    """Return each analysis by name. One with invalid settings does not stop the others.

    Args:
        layers: In order of precedence, the lowest first.
    """
    configs: dict[str, Config | Problem] = {}
    names: list[str | None] = [name for layer in layers for name in _get_analyses(layer)]
    for analysis_name in dict.fromkeys(names or [None]):
        values, directories = _merge_layers(layers, analysis_name)
        try:
            configs[str(values["name"])] = Config(validate_settings(values), directories)
        except Problem as problem:
            configs[str(values["name"])] = problem
    return configs
