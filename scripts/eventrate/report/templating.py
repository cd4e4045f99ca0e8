"""The Jinja environment, and the functions that templates may call."""

import base64
import json
import math
import os
import re
import sys
from collections.abc import Sized
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from eventrate.report.text import formatting
from eventrate.report.text.filters import describe_filter

BYTECODE_CACHE_DIRECTORY = Path(__file__).with_name("__pycache__")
# A longer table scrolls within a box, so that it does not fill the screen.
MAX_UNSCROLLED_ROWS = 16
# A number of 12 or more characters cannot wrap, and may make its table too wide for a phone.
LONG_NUMBER = re.compile(r"\d[\d,.]{11}")


def is_long_table(rows: Sized) -> bool:
    return len(rows) > MAX_UNSCROLLED_ROWS


def is_missing(value: float) -> bool:
    return math.isnan(value)


def has_long_number(text: str) -> bool:
    return bool(LONG_NUMBER.search(text))


def format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def escape_css_string(text: str) -> str:
    return re.sub(r"[^\w ]", lambda match: f"\\{ord(match[0]):06x} ", text)


def encode_svg_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


# Each is both a filter and a global, under its Python name.
TEMPLATE_FUNCTIONS = (
    describe_filter,
    encode_svg_url,
    escape_css_string,
    format_json,
    has_long_number,
    is_long_table,
    is_missing,
    formatting.format_change,
    formatting.format_check_name,
    formatting.format_day,
    formatting.format_exact,
    formatting.format_filter_value,
    formatting.format_gamma,
    formatting.format_growth,
    formatting.format_interval,
    formatting.format_interval_probability,
    formatting.format_number,
    formatting.format_p_value,
    formatting.format_percent,
    formatting.format_period,
    formatting.format_precise,
    formatting.format_probability,
    formatting.format_signed,
    formatting.join_words,
    formatting.pluralise,
)


@cache
def get_jinja_environment() -> Environment:
    # Compiled templates are cached only if Python caches its own bytecode, and beside it.
    bytecode_cache = None
    if not sys.dont_write_bytecode and os.access(BYTECODE_CACHE_DIRECTORY, os.W_OK):
        bytecode_cache = FileSystemBytecodeCache(str(BYTECODE_CACHE_DIRECTORY))
    environment = Environment(
        loader=PackageLoader("eventrate.report"),
        bytecode_cache=bytecode_cache,
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    functions = {function.__name__: function for function in TEMPLATE_FUNCTIONS}
    environment.filters |= functions
    environment.globals |= functions
    return environment


def render_template(template_name: str, **variables: Any) -> str:
    """Render a template, with HTML escaping. Reading an undefined variable is an error.

    Args:
        template_name: The name of a file in report/templates/.
        variables: The template's variables.
    """
    return get_jinja_environment().get_template(template_name).render(**variables)
