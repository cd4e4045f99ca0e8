"""A source at a URL, which is downloaded at most once in a run."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from eventrate import urls
from eventrate.config import Settings
from eventrate.download import pagination, portals
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.download.http import HttpClient, Response
from eventrate.download.snapshot import Snapshot
from eventrate.download.snapshot_store import SnapshotStore
from eventrate.download.sources import Source
from eventrate.errors import Problem

MAX_ERROR_BODY_BYTES = 2000  # a shorter body may be an error message, which later errors quote


@dataclass
class RemoteSource:
    source: Source
    settings: Settings
    temporary_directory: Path
    # Raised by the freshness check, and raised again by the download without another request.
    _deferred_error: Problem | None = field(default=None, init=False)

    @property
    def _url_template(self) -> str:
        return self.source.url or ""

    @property
    def _client(self) -> HttpClient:
        return HttpClient(
            self.source.display_name,
            self.settings.timeout_seconds,
            self.settings.contact,
            self.temporary_directory,
        )

    @cached_property
    def is_reachable(self) -> bool:
        return self._client.is_reachable(urls.expand_variables(self._url_template))

    @cached_property
    def _dataset(self) -> pagination.Dataset:
        if self._deferred_error:
            raise self._deferred_error
        return pagination.download_dataset(self._client, urls.expand_variables(self._url_template))

    def save_snapshot(self, snapshot_store: SnapshotStore) -> Snapshot:
        dataset = self._dataset
        response = dataset.response
        final_url = self.source.display_name
        if response.is_redirected:
            final_url = urls.redact_redirect(self._url_template, response.url)
        with response.body:
            self._validate_no_echoed_secret(response)
            sha256, byte_count = snapshot_store.add(
                response.iter_chunks(), self.source.display_name
            )
        return replace(
            Snapshot.create(self.source, sha256, byte_count),
            final_url=final_url,
            etag=dataset.version,
            row_limits=dataset.row_limits,
        )

    def _validate_no_echoed_secret(self, response: Response) -> None:
        prefix = response.read_prefix(MAX_ERROR_BODY_BYTES)
        secrets = urls.find_credentials(self._url_template)
        # Valid JSON often links to its own path, and errors do not quote its values.
        if not prefix.lstrip().startswith((b"{", b"[")):
            secrets += urls.find_path_tokens(self._url_template)
        is_short = len(prefix) < MAX_ERROR_BODY_BYTES
        if is_short and any(secret.encode() in prefix for secret in secrets):
            raise DownloadError(
                DownloadErrorCode.ERROR_RESPONSE,
                f"{self.source.display_name} answered with a message about the URL's key, "
                "not with data.",
            )

    def is_unchanged(self, snapshot: Snapshot) -> bool:
        """Compare the server's version if it gives one, and otherwise the content's hash."""
        try:
            url = urls.expand_variables(self._url_template)
            if snapshot.etag and pagination.fetch_version(self._client, url) == snapshot.etag:
                return True
            content_hash = hashlib.sha256()
            for chunk in self._dataset.response.iter_chunks():
                content_hash.update(chunk)
            return content_hash.hexdigest() == snapshot.sha256
        except Problem as error:
            self._deferred_error = error
            return False

    def validate_row_count(self, snapshot: Snapshot, row_count: int) -> None:
        row_limits = snapshot.row_limits
        if row_limits is None:  # an archived snapshot does not store them
            row_limits = portals.get_row_limits(self._url_template)
        if row_count in row_limits:
            raise DownloadError(
                DownloadErrorCode.ROW_LIMIT_REACHED,
                f"{self.source.display_name} gave exactly {row_count:,} rows, which is its limit, "
                "so it "
                f"was probably cut short. Raise the limit. {pagination.EXPORT_ADVICE}",
            )
