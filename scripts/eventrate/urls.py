"""Build URLs for requests, and redact them for display.

A URL template is a URL as the config has it, before its environment variables are expanded.
"""

import os
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote, unquote_plus, urljoin, urlsplit

from eventrate.errors import ConfigError, ErrorCode

type Origin = tuple[str, str | None, int | None]  # scheme, host and port

MASK = "***"
DEFAULT_PORTS = {"http": 80, "https": 443}
MIN_CREDENTIAL_LENGTH = 6  # a shorter value would match ordinary data by chance
URL_PATTERN = re.compile(r"https?://[^\s\"]+", re.IGNORECASE)
USERINFO_PATTERN = re.compile(r"(?<=://)[^/]*@|(?<=://)[^/:@]*:(?!\d+(?:/|$))[^@]*@")
# A run of 20 or more letters and digits that has both, or of 40 hex digits.
TOKEN_PATTERN = re.compile(
    r"(?<![^\W_])((?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{20,}|[\da-fA-F]{40}(?![^\W_]))"
)
UUID_PATTERN = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
PATH_WORD_PATTERN = re.compile(r"[\w*-]+")  # a path segment, less any extension
CHARACTER_RUN_PATTERN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
MIN_TOKEN_LENGTH = 20
# Runs of one character class average about 2 in random base64, and 4 or more in words.
MAX_TOKEN_RUN_LENGTH = 3
MIN_TOKEN_LETTERS_PER_CASE = 3
# Matches a host and path up to the position at which that host puts a commit hash.
PUBLIC_COMMIT_PREFIX_PATTERN = re.compile(
    r"""(raw\.githubusercontent\.com/[^/]+/[^/]+/
    |media\.githubusercontent\.com/media/[^/]+/[^/]+/
    |gist\.githubusercontent\.com/[^/]+/[^/]+/raw/
    |(github\.com|bitbucket\.org)/[^/]+/[^/]+/(raw|blob|archive)/
    |gitlab\.com/.+?/-/(raw|blob|archive)/
    |huggingface\.co/datasets/[^/]+/[^/]+/(raw|resolve)/
    |cdn\.jsdelivr\.net/gh/[^/]+/[^/@]+@
    )(?=[\da-f]{40}\b)""",
    re.VERBOSE,
)
# `$limit=` and `$$app_token=` are parameter names, not variables.
VARIABLE_PATTERN = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*+)(?!=)")
CREDENTIAL_NAME_PATTERN = re.compile("key|token|secret|auth|pass|sig|cred|session", re.IGNORECASE)
# Narrower, because `keyword` or `author` must not be added to a server's next link.
API_KEY_NAME_PATTERN = re.compile(r"\$*((api|app|access|auth|subscription)[-_]?)?(key|token)")


def is_url(location: str) -> bool:
    """Return whether `location` is an HTTP or HTTPS URL.

    Args:
        location: A path, glob pattern or URL from the config.
    """
    return bool(URL_PATTERN.match(location))


def _remove_userinfo(url: str) -> str:
    return USERINFO_PATTERN.sub("", url, count=1)


def _split_unvalidated(url: str) -> tuple[str, str, str, str]:
    """Return the scheme, host, path and query. Unlike `urlsplit`, this accepts any text."""
    address, _, query = _remove_userinfo(url).partition("#")[0].partition("?")
    scheme, _, remainder = address.partition("://")
    host, slash, path = remainder.partition("/")
    return scheme, host, slash + path, query


def _is_base64url_token(word: str) -> bool:
    runs = CHARACTER_RUN_PATTERN.findall(word)
    letter_count = min(sum(map(str.isupper, word)), sum(map(str.islower, word)))
    return (
        len(word) >= MIN_TOKEN_LENGTH
        and letter_count >= MIN_TOKEN_LETTERS_PER_CASE
        and sum(map(len, runs)) <= MAX_TOKEN_RUN_LENGTH * len(runs)
    )


def _redact_path(host: str, path: str) -> str:
    """Mask each word whole, since `-` and `_` may be part of a token."""
    prefix = PUBLIC_COMMIT_PREFIX_PATTERN.match(host.lower() + path)
    commit_index = prefix.end() - len(host) if prefix else None

    def redact_word(match: re.Match[str]) -> str:
        word = match[0]
        has_token = MASK in word or TOKEN_PATTERN.search(word) or UUID_PATTERN.search(word)
        is_secret = has_token or _is_base64url_token(word)
        return MASK if is_secret and match.start() != commit_index else word

    return PATH_WORD_PATTERN.sub(redact_word, path)


def redact_url(url: str) -> str:
    """Return `url` without its userinfo, query values, fragment and path tokens.

    A URL that any release has redacted must give the same result as its original. Otherwise an
    archived config would appear to have changed.

    Args:
        url: A URL or URL template.
    """
    scheme, host, path, query = _split_unvalidated(url)
    address = f"{scheme}://{host}{_redact_path(host, path)}"
    if not query:
        return address
    parameters = (
        f"{parameter.partition('=')[0]}={MASK}" if "=" in parameter else MASK
        for parameter in query.split("&")
    )
    return f"{address}?{'&'.join(parameters)}"


def redact(text: str) -> str:
    """Return `text` with every URL in it redacted.

    Args:
        text: A message, or a command-line argument. All of `key=URL` after the `=` is one URL,
            because a query may hold spaces.
    """
    key, _, value = text.partition("=")
    if key.isidentifier() and is_url(value):
        return f"{key}={redact_url(value)}"
    return URL_PATTERN.sub(lambda match: redact_url(match[0]), text)


def redact_redirect(template: str, final_url: str) -> str:
    """Return a redirect's target for display. A server can move a secret anywhere but its host.

    Args:
        template: The URL template that was requested.
        final_url: The URL after all redirects.
    """
    if redact_url(template) == template and not VARIABLE_PATTERN.search(template):
        return redact_url(final_url)
    if VARIABLE_PATTERN.search(urlsplit(_remove_userinfo(template)).netloc):
        return redact_url(template)
    parts = urlsplit(_remove_userinfo(final_url))
    return f"{parts.scheme}://{parts.netloc}/{MASK}"


def _get_variable_name(variable: re.Match[str]) -> str:
    return variable[1] or variable[2]


def expand_variables(template: str) -> str:
    """Return the URL to request. It may hold secrets, so it must not be stored or displayed.

    Args:
        template: A URL in which `${NAME}` and `$NAME` refer to environment variables.
    """

    def get_replacement(variable: re.Match[str]) -> str:
        name = _get_variable_name(variable)
        if not (value := os.environ.get(name)):
            if variable[1] or name.isupper():
                raise ConfigError(
                    f"source: the URL uses the environment variable {name}, which is not set.",
                    ErrorCode.VARIABLE_NOT_SET,
                )
            return variable[0]
        prefix = template[: variable.start()]
        suffix = template[variable.end() :]
        is_userinfo = prefix.count("/") == 2 and re.match("[^/]*@", suffix)
        is_query_value = "?" in prefix and "=" in re.split("[?&]", prefix)[-1]
        return quote(value, safe="%") if is_userinfo or is_query_value else value

    return VARIABLE_PATTERN.sub(get_replacement, template)


def _is_credential(variable: re.Match[str]) -> bool:
    """Decide by the variable's name, or by that of the parameter whose value it is."""
    prefix = variable.string[: variable.start()]
    parameter = re.split("[?&]", prefix)[-1].partition("=")[0] if "?" in prefix else ""
    return bool(CREDENTIAL_NAME_PATTERN.search(variable[0] + parameter))


def get_identity(template: str) -> str:
    """Return what identifies the dataset: the unmasked URL, without expanding its credentials.

    Args:
        template: A URL template.
    """

    def get_replacement(variable: re.Match[str]) -> str:
        if _is_credential(variable):
            return variable[0]
        return os.environ.get(_get_variable_name(variable), variable[0])

    return VARIABLE_PATTERN.sub(get_replacement, _remove_userinfo(template))


def find_credentials(template: str) -> list[str]:
    """Return the values of the variables and parameters that are named as credentials.

    Args:
        template: A URL template.
    """
    variables = filter(_is_credential, VARIABLE_PATTERN.finditer(template))
    values = [os.environ.get(_get_variable_name(variable), "") for variable in variables]
    parameters = parse_qsl(urlsplit(template).query)
    values += [value for name, value in parameters if CREDENTIAL_NAME_PATTERN.search(name)]
    return [value for value in values if len(value) >= MIN_CREDENTIAL_LENGTH]


def find_path_tokens(url: str) -> list[str]:
    """Return the parts of the path that `redact_url` masks.

    Args:
        url: A URL or URL template.
    """
    _, host, path, _ = _split_unvalidated(url)
    redacted_path = _redact_path(host, path)
    patterns = (TOKEN_PATTERN, UUID_PATTERN, PATH_WORD_PATTERN)
    matches = [match for pattern in patterns for match in pattern.finditer(path)]
    return [match[0] for match in matches if match[0] not in redacted_path]


def parse_query(url: str) -> dict[str, str]:
    """Return the decoded query parameters, by lower-case name.

    Args:
        url: A URL or URL template.
    """
    parameters = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    return {name.lower(): value for name, value in parameters}


def update_query(url: str, updates: Mapping[str, str | None]) -> str:
    """Return `url` with some parameters replaced. The others keep their exact encoding.

    Args:
        url: A URL.
        updates: Decoded values by name, matched in any case. None removes a parameter.
    """
    parts = urlsplit(url)
    updated_names = {name.lower() for name in updates}
    parameters = [
        parameter
        for parameter in parts.query.split("&")
        if parameter and unquote_plus(parameter.partition("=")[0]).lower() not in updated_names
    ]
    parameters += [
        f"{name}={quote(value, safe=':,')}" for name, value in updates.items() if value is not None
    ]
    return parts._replace(query="&".join(parameters)).geturl()


def get_origin(url: str) -> Origin | None:
    """Return the scheme, host and port, or None if `url` is malformed.

    Args:
        url: An absolute URL.
    """
    try:
        parts = urlsplit(url)
        # Parsers disagree on whether a backslash ends the host.
        if "\\" in parts.netloc or not parts.hostname:
            return None
        return parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None


def resolve_link(base_url: str, link: str) -> str:
    """Return `link` as an absolute URL, or unchanged if it is malformed.

    Args:
        base_url: The URL of the response that has the link.
        link: A relative or absolute URL.
    """
    try:
        return urljoin(base_url, link.strip())
    except ValueError:
        return link


def copy_credentials(source_url: str, target_url: str) -> str:
    """Return `target_url` with the userinfo and API key of `source_url`, if they share an origin.

    Args:
        source_url: The configured URL, with its variables expanded.
        target_url: A link to another page, which a server usually writes without credentials.
    """
    if get_origin(source_url) != get_origin(target_url):
        return target_url
    source_parts = urlsplit(source_url)
    target_names = parse_query(target_url)
    api_keys = {
        name: value
        for name, value in parse_qsl(source_parts.query)
        if API_KEY_NAME_PATTERN.fullmatch(name.lower()) and name.lower() not in target_names
    }
    url = urlsplit(target_url)._replace(netloc=source_parts.netloc).geturl()
    return update_query(url, api_keys) if api_keys else url
