"""An HTTP client that returns a complete response, or raises an error that omits the raw URL."""

import gzip
import sys
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from http.client import responses as STATUS_PHRASES
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import requests
from tqdm import tqdm
from urllib3 import Retry, exceptions

from eventrate import urls
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.errors import MAX_BYTES, STOP_REQUESTED
from eventrate.files import CHUNK_BYTES
from eventrate.provenance import get_versions

GZIP_MAGIC = b"\x1f\x8b"
HEAD_TIMEOUT_SECONDS = 3.0  # HEAD only saves work, so it must not delay a run
HEAD_MARGIN_SECONDS = 0.5  # lets the socket's timeout fire first, which gives the exact cause
MIN_BYTES_PER_SECOND = 1000  # a slower transfer is stalled, though no single read times out
THROUGHPUT_WINDOW_TIMEOUTS = 4  # throughput is averaged over this many timeouts
MAX_TRANSFER_HOURS = 12  # a daily schedule must get its lock back
MONITOR_INTERVAL_SECONDS = 0.1
RETRY_BUDGET_TIMEOUTS = 8  # a portal can take minutes to generate an export
MIN_RETRY_BUDGET_SECONDS = 10
MIN_BACKOFF_SECONDS = 0.5  # urllib3 would send the first retry immediately

# An adapter's Retry covers neither a streamed body nor SIGTERM during its sleep. So these policies
# count the attempts and give the delays, and `HttpClient` sends the requests.
ERROR_RETRY = Retry(
    total=2,
    status_forcelist={206, 408, 429, *range(500, 600)},
    backoff_factor=MIN_BACKOFF_SECONDS,
    retry_after_max=sys.maxsize,  # an excessive delay is an error, and must not be shortened
)
# Polling after HTTP 202 is limited by time, not by attempts.
PENDING_RETRY = Retry(total=None, backoff_factor=MIN_BACKOFF_SECONDS, backoff_max=10)
TRANSIENT_ERROR_CODES = {
    DownloadErrorCode.UNREACHABLE,
    DownloadErrorCode.TIMEOUT,
    DownloadErrorCode.CERTIFICATE_REJECTED,
    DownloadErrorCode.INCOMPLETE_BODY,
}
INCOMPLETE_BODY_CAUSE = "the transfer was cut off before the end of the file"


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    url: str  # after any redirects; may hold secrets
    is_redirected: bool
    body: IO[bytes]

    def iter_chunks(self) -> Iterator[bytes]:
        self.body.seek(0)
        return iter(partial(self.body.read, CHUNK_BYTES), b"")

    def read_prefix(self, byte_count: int) -> bytes:
        self.body.seek(0)
        return self.body.read(byte_count)


def _parse_retry_after(response: Response) -> float:
    """Return the requested delay in seconds, or 0 if the header is absent or invalid."""
    try:
        return ERROR_RETRY.parse_retry_after(response.headers.get("Retry-After", "0"))
    except exceptions.InvalidHeader:
        return 0


def _get_backoff_seconds(retry: Retry) -> float:
    return max(retry.get_backoff_time(), MIN_BACKOFF_SECONDS)


def _describe_status(status: int) -> str:
    phrase = f" ({STATUS_PHRASES[status]})" if status in STATUS_PHRASES else ""
    return f"the server answered HTTP {status}{phrase}"


@dataclass(frozen=True)
class HttpClient:
    display_name: str
    timeout_seconds: float
    contact: str | None
    temporary_directory: Path
    required_origin: urls.Origin | None = None  # if set, a redirect may not leave it

    def get(self, url: str) -> Response:
        """Return the complete, decoded HTTP 200 response, retrying transient errors."""
        retry = ERROR_RETRY
        pending_retry = PENDING_RETRY
        pending_deadline = time.monotonic() + self._retry_budget_seconds
        while True:
            try:
                response = self._send("GET", url, THROUGHPUT_WINDOW_TIMEOUTS * self.timeout_seconds)
                if response.status == HTTPStatus.OK:
                    return self._decode_gzip(response)
            except DownloadError as error:
                if error.code not in TRANSIENT_ERROR_CODES:
                    raise
                retry = self._wait_for_retry(retry, error)
                continue
            response.body.close()
            if response.status == HTTPStatus.ACCEPTED:
                pending_retry = self._wait_for_export(pending_retry, response, pending_deadline)
                continue
            status_error = self._create_error(
                DownloadErrorCode.HTTP_STATUS, _describe_status(response.status)
            )
            if not retry.is_retry("GET", response.status):
                raise status_error
            retry = self._wait_for_retry(retry, status_error, self._get_retry_after(response))

    def get_headers(self, url: str) -> Mapping[str, str]:
        """Return the headers of a HEAD request, or none if it fails: GET reports the cause."""
        try:
            response = self._send("HEAD", url, min(HEAD_TIMEOUT_SECONDS, self.timeout_seconds))
        except DownloadError:
            return {}
        response.body.close()
        self._sleep(self._get_retry_after(response))
        return response.headers if response.status == HTTPStatus.OK else {}

    def is_reachable(self, url: str) -> bool:
        """Return whether the host accepts a connection, however slowly it then responds."""
        client = replace(self, timeout_seconds=HEAD_TIMEOUT_SECONDS - HEAD_MARGIN_SECONDS)
        try:
            client._send("HEAD", url, HEAD_TIMEOUT_SECONDS + HEAD_MARGIN_SECONDS).body.close()
        except DownloadError as error:
            # A HEAD request outlasts its window only if name resolution or connecting hangs.
            return error.code not in (DownloadErrorCode.UNREACHABLE, DownloadErrorCode.TOO_SLOW)
        return True

    def create_temporary_file(self) -> IO[bytes]:
        """Return an unnamed file, so that a crash leaves nothing behind."""
        self.temporary_directory.mkdir(parents=True, exist_ok=True)
        return TemporaryFile(dir=self.temporary_directory)

    def validate_size(self, byte_count: int) -> None:
        if byte_count > MAX_BYTES:
            raise DownloadError(
                DownloadErrorCode.TOO_LARGE,
                f"{self.display_name} is past the limit of {MAX_BYTES:,} bytes. Split the file, "
                "or narrow the query.",
            )

    def validate_origin(self, url: str) -> None:
        if self.required_origin and urls.get_origin(url) != self.required_origin:
            raise DownloadError(
                DownloadErrorCode.CROSS_ORIGIN,
                f"The next page of {self.display_name} has another scheme, host or port, so it "
                "was not requested. Use the portal's export of the whole dataset.",
            )

    def _create_error(self, code: DownloadErrorCode, cause: str) -> DownloadError:
        return DownloadError(
            code,
            f"Could not download {self.display_name}: {cause}. To use the last snapshot, if there "
            "is one, add `--config offline=true`.",
        )

    def _convert_error(self, error: Exception) -> DownloadError:
        """Classify a library's exception. Its text holds the raw URL, so it is not repeated."""
        reason = getattr(error.args[0], "reason", None) if error.args else None
        if isinstance(reason, exceptions.ConnectTimeoutError | exceptions.ProxyError):
            return self._create_error(DownloadErrorCode.UNREACHABLE, "the host cannot be reached")
        if isinstance(error, requests.Timeout) or "timed out" in str(error):
            cause = f"it timed out after {self.timeout_seconds:g} seconds without data"
            return self._create_error(DownloadErrorCode.TIMEOUT, cause)
        if isinstance(error, requests.exceptions.SSLError):
            cause = "the server's certificate was not accepted"
            return self._create_error(DownloadErrorCode.CERTIFICATE_REJECTED, cause)
        if isinstance(error, requests.ConnectionError | exceptions.HTTPError):
            return self._create_error(DownloadErrorCode.INCOMPLETE_BODY, INCOMPLETE_BODY_CAUSE)
        cause = f"the request failed ({type(error).__name__})"
        return self._create_error(DownloadErrorCode.REQUEST_FAILED, cause)

    @property
    def _retry_budget_seconds(self) -> float:
        return max(RETRY_BUDGET_TIMEOUTS * self.timeout_seconds, MIN_RETRY_BUDGET_SECONDS)

    def _sleep(self, seconds: float) -> None:
        if STOP_REQUESTED.wait(seconds):
            raise self._create_error(DownloadErrorCode.INTERRUPTED, "the run was interrupted")

    def _get_retry_after(self, response: Response) -> float:
        seconds = _parse_retry_after(response)
        if seconds > self._retry_budget_seconds:
            raise self._create_error(
                DownloadErrorCode.RETRY_AFTER_TOO_LONG,
                f"{_describe_status(response.status)}, with a Retry-After of over "
                f"{self._retry_budget_seconds:g} seconds",
            )
        return seconds

    def _wait_for_retry(self, retry: Retry, error: DownloadError, retry_after: float = 0) -> Retry:
        """Count a failed attempt and sleep. Raise `error` if no attempt is left."""
        try:
            retry = retry.increment("GET", error=error)
        except exceptions.MaxRetryError:
            raise error from None
        self._sleep(retry_after or _get_backoff_seconds(retry))
        return retry

    def _wait_for_export(self, retry: Retry, response: Response, deadline: float) -> Retry:
        remaining_seconds = deadline - time.monotonic()
        retry_after = _parse_retry_after(response)
        if retry_after >= remaining_seconds:
            cause = f"{_describe_status(response.status)}: the export is still being generated"
            raise self._create_error(DownloadErrorCode.EXPORT_PENDING, cause)
        retry = retry.increment("GET")
        self._sleep(retry_after or min(_get_backoff_seconds(retry), remaining_seconds))
        return retry

    def _validate_redirect(self, response: requests.Response, **_: Any) -> None:
        if self.required_origin and response.is_redirect:
            response.close()
            self.validate_origin(urls.resolve_link(response.url, response.headers["Location"]))

    def _stream_response(self, method: str, url: str, body: IO[bytes]) -> Response:
        user_agent = f"eventrate/{get_versions()['eventrate']}"
        if self.contact:
            user_agent += f" ({self.contact})"
        try:
            with requests.request(
                method,
                url,
                headers={"User-Agent": user_agent, "Accept-Encoding": "gzip"},
                timeout=self.timeout_seconds,
                hooks={"response": self._validate_redirect},
                stream=True,
            ) as response:
                if response.status_code == HTTPStatus.OK and method == "GET":
                    content_length = response.headers.get("Content-Length", "")
                    self.validate_size(int(content_length) if content_length.isdecimal() else 0)
                    # Undecoded, because urllib3 accepts a truncated gzip stream.
                    while chunk := response.raw.read1(CHUNK_BYTES, decode_content=False):
                        body.write(chunk)
                        self.validate_size(body.tell())
                is_redirected = bool(response.history)
                final_url = response.url if is_redirected else url
                return Response(
                    response.status_code, response.headers, final_url, is_redirected, body
                )
        except (requests.RequestException, exceptions.HTTPError, ValueError) as error:
            raise self._convert_error(error) from None

    def _send(self, method: str, url: str, window_seconds: float) -> Response:
        """Send one request in a thread: name resolution and a slow body have no other deadline."""
        body = self.create_temporary_file()
        future = Future[Response]()

        def run_request() -> None:
            try:
                future.set_result(self._stream_response(method, url, body))
            except Exception as error:
                future.set_exception(error)

        thread = threading.Thread(target=run_request, daemon=True)
        thread.start()
        try:
            self._monitor_transfer(thread, body, window_seconds)
            return future.result()
        except BaseException:
            body.close()  # which ends the thread at its next write
            raise

    def _monitor_transfer(
        self, thread: threading.Thread, body: IO[bytes], window_seconds: float
    ) -> None:
        """Show progress until `thread` ends. Raise if the transfer is too slow or interrupted."""
        start_time = time.monotonic()
        window_start_time = start_time
        window_start_bytes = 0
        # `disable=None` keeps the bar out of a scheduler's mail.
        with tqdm(
            unit="B", unit_scale=True, disable=None, file=sys.__stderr__, delay=1, leave=False
        ) as progress_bar:
            while thread.is_alive():
                thread.join(MONITOR_INTERVAL_SECONDS)
                self._sleep(0)
                now = time.monotonic()
                byte_count = body.tell()
                progress_bar.update(byte_count - progress_bar.n)
                if now - start_time > MAX_TRANSFER_HOURS * 3600:
                    cause = f"it took over {MAX_TRANSFER_HOURS} hours"
                    raise self._create_error(DownloadErrorCode.TOO_SLOW, cause)
                if now - window_start_time > window_seconds and thread.is_alive():
                    window_bytes = byte_count - window_start_bytes
                    if window_bytes < MIN_BYTES_PER_SECOND * window_seconds:
                        raise self._create_error(
                            DownloadErrorCode.TOO_SLOW,
                            f"it was too slow: {window_bytes:,} bytes in {window_seconds:g} "
                            "seconds",
                        )
                    window_start_time = now
                    window_start_bytes = byte_count

    def _decode_gzip(self, response: Response) -> Response:
        """Verify a gzip body to its end, and decompress it if gzip is the Content-Encoding."""
        if response.read_prefix(len(GZIP_MAGIC)) != GZIP_MAGIC:
            return response
        response.body.seek(0)
        is_encoded = "gzip" in response.headers.get("Content-Encoding", "")
        body = self.create_temporary_file() if is_encoded else response.body
        try:
            with gzip.open(response.body) as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    self.validate_size(stream.tell())
                    if is_encoded:
                        body.write(chunk)
        except EOFError, gzip.BadGzipFile, zlib.error:
            body.close()
            raise self._create_error(
                DownloadErrorCode.INCOMPLETE_BODY, INCOMPLETE_BODY_CAUSE
            ) from None
        finally:
            if is_encoded:
                response.body.close()
        return replace(response, body=body)
