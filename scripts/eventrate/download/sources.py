"""The files and URLs that a config names."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eventrate import urls
from eventrate.config.errors import ConfigCode
from eventrate.errors import MAX_FILES, ConfigError, validate_limit
from eventrate.files import hash_json

if TYPE_CHECKING:
    from eventrate.config.loading import Config

KEY_DIGEST_LENGTH = 10  # archives store keys, so this must not change
SPREADSHEET_LOCK_PREFIX = "~$"  # of the file that an open spreadsheet leaves beside itself


@dataclass(frozen=True)
class Source:
    key: str  # safe in a file name, stable across runs, and independent of masking
    role: str  # "events" or "exposure"
    display_name: str  # the display name, without secrets or this machine's directories
    url: str | None = None
    path: Path | None = None
    offline_copy: Path | None = None


def _build_key(role: str, identity: str) -> str:
    return f"{role}-{hash_json(identity)[:KEY_DIGEST_LENGTH]}"


def _find_local_sources(role: str, pattern: str, directory: Path) -> list[Source]:
    config_key = "source" if role == "events" else "exposure.source"
    if re.match(r"\w+://", pattern):
        message = f"{config_key}: only http and https URLs can be downloaded."
        raise ConfigError(message, ConfigCode.INVALID_SOURCE)
    expanded_pattern = Path(pattern).expanduser()
    paths = [directory / expanded_pattern]
    if not paths[0].is_file():
        matches = glob.iglob(str(expanded_pattern), root_dir=directory, recursive=True)  # noqa: PTH207
        paths = sorted(directory / name for name in matches if SPREADSHEET_LOCK_PREFIX not in name)
    sources = []
    for path in filter(Path.is_file, paths):
        is_inside = path.is_relative_to(directory)
        identity = str(path.relative_to(directory) if is_inside else path)
        display_name = identity if is_inside and ".." not in path.parts else path.name
        sources.append(Source(_build_key(role, identity), role, display_name, path=path))
    if not sources:
        raise ConfigError(
            f"{config_key}: there is no file {urls.redact(pattern)!r} (looked in {directory}).",
            ConfigCode.FILE_MISSING,
        )
    return sources


def find_sources(
    config: Config, paths_by_name: Mapping[str, Path] | None = None
) -> dict[str, Source]:
    """Return the config's event and exposure sources by key, with glob patterns expanded.

    Args:
        config: The settings, and the directories that their relative paths start from.
        paths_by_name: The file for each name in the config that is not a path, such as that of a
            DataFrame.
    """
    settings = config.settings
    directories = config.directories
    locations = [("events", location, directories["source"]) for location in settings.source]
    if settings.exposure.source:
        locations.append(("exposure", settings.exposure.source, directories["exposure"]))
    sources: dict[object, Source] = {}
    for role, location, directory in locations:
        if urls.is_url(location):
            offline_copy = settings.offline_copies.get(location) if role == "events" else None
            source = Source(
                _build_key(role, urls.get_identity(location)),
                role,
                urls.redact_url(location),
                url=location,
                offline_copy=directories["offline_copies"] / offline_copy if offline_copy else None,
            )
            sources[source.key] = source
        elif paths_by_name and location in paths_by_name:
            key = _build_key(role, location)
            sources[location] = Source(key, role, location, path=paths_by_name[location])
        else:
            # A file that two patterns match is still one source.
            for source in _find_local_sources(role, location, directory):
                sources.setdefault((role, source.path and source.path.resolve()), source)
    validate_limit(MAX_FILES, len(sources), "files", "Join some of them.")
    return {source.key: source for source in sources.values()}
