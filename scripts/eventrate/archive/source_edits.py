"""Decide whether an edit of `source` or `exposure.source` can change which rows are requested.

A manifest has only a URL's redacted form and its source key, a hash that includes any literal
credential. So a changed credential is recognised from the parameter names of the redacted URL.
"""

from enum import Enum, auto
from urllib.parse import unquote_plus

from eventrate import urls
from eventrate.download.snapshot import Snapshot


class SourceEdit(Enum):
    NONE = auto()  # or one that may be only a changed credential
    EXTENDED = auto()  # sources were added, and none was removed
    REPLACED = auto()


def normalize_location(location: str) -> str:
    """Return a path unchanged, or a URL redacted and without its API key parameters.

    Args:
        location: A path or URL from any release's manifest. Earlier ones mask less.
    """
    if not urls.is_url(location):
        return location
    address, _, query = urls.redact_url(location).partition("?")
    parameters = [
        parameter
        for parameter in query.split("&")
        if not urls.API_KEY_NAME_PATTERN.fullmatch(unquote_plus(parameter).split("=")[0].lower())
    ]
    return f"{address}?{'&'.join(parameters)}".removesuffix("?")


def get_dataset_id(snapshot: Snapshot) -> str:
    """Return an identifier that is equal in two runs only if they requested the same rows.

    Args:
        snapshot: An input of any run.
    """
    location = normalize_location(snapshot.source)
    has_hidden_part = urls.MASK in location or urls.VARIABLE_PATTERN.search(location)
    if urls.is_url(location) and not has_hidden_part:
        return f"{snapshot.role} {location}"
    return snapshot.key


def get_remote_dataset_ids(snapshots: list[Snapshot]) -> set[str]:
    """Return `get_dataset_id` of each URL among `snapshots`."""
    return {get_dataset_id(snapshot) for snapshot in snapshots if snapshot.is_remote}


def _may_differ_only_in_credentials(old_url: str, template: str) -> bool:
    """A hash cannot show which masked part of a URL changed, so assume the credential did."""
    if normalize_location(old_url) != normalize_location(template):
        return False
    has_literal_credential = any(
        urls.CREDENTIAL_NAME_PATTERN.search(name) and not urls.VARIABLE_PATTERN.search(value)
        for name, value in urls.parse_query(template).items()
    )
    has_other_key_parameter = old_url != urls.redact_url(template)
    return (
        has_literal_credential or has_other_key_parameter or bool(urls.find_path_tokens(template))
    )


def classify_source_edit(
    old_locations: list[str],
    locations: list[str],
    old_snapshots: list[Snapshot],
    snapshots: list[Snapshot],
) -> SourceEdit:
    """Classify the edit of the sources that have one role.

    A file that starts or stops matching an unchanged glob pattern is no edit.

    Args:
        old_locations: The paths and URLs in the previous run's config.
        locations: Those in this run's config, not redacted.
        old_snapshots: The previous run's inputs from `old_locations`.
        snapshots: This run's inputs from `locations`.
    """
    old_ids = set(map(get_dataset_id, old_snapshots))
    new_ids = set(map(get_dataset_id, snapshots))
    old_paths = {location for location in old_locations if not urls.is_url(location)}
    new_paths = {location for location in locations if not urls.is_url(location)}
    templates = set(locations) - new_paths
    for snapshot in old_snapshots:
        if get_dataset_id(snapshot) in new_ids:
            continue
        if snapshot.is_remote:
            if not any(_may_differ_only_in_credentials(snapshot.source, t) for t in templates):
                return SourceEdit.REPLACED
        elif old_paths - new_paths:
            return SourceEdit.REPLACED
    has_new_location = len(locations) > len(old_locations) or new_paths - old_paths
    return SourceEdit.EXTENDED if has_new_location and new_ids - old_ids else SourceEdit.NONE
