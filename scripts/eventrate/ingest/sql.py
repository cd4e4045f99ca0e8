"""Pooled DuckDB connections, and quoting of text for SQL."""

import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

# normalize_text collapses whitespace, drops a spreadsheet's ".0", and turns '' into NULL.
# hash_text equals md5_number_lower, which is five times as slow. Stored event indexes depend on it.
MACROS = r"""
    CREATE MACRO normalize_text(x) AS nullif(regexp_replace(
        trim(regexp_replace(nfc_normalize(x), '[\s\x{a0}\x{0}]+', ' ', 'g')),
        '^(\d+)\.0+$', '\1'), '');
    CREATE MACRO hash_text(x) AS (md5_number(x) >> 64)::UBIGINT
"""
NULL_TEXT = "NULL::VARCHAR"
NULL_INTEGER = "NULL::INT"
# Past its memory limit, DuckDB spills to disk.
MIN_MEMORY_MB = 300
MEMORY_MB_PER_THREAD = 150

# Starting a database takes longer than counting a small table in it.
_idle_databases: list[duckdb.DuckDBPyConnection] = []


def _create_database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "threads": 1,
            "async_threads": 0,
        }
    )
    return database.execute(f"SET GLOBAL TimeZone = 'UTC'; {MACROS}")


@contextmanager
def connect(temporary_directory: Path, threads: int = 1) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield an empty database in UTC that has bounded memory and downloads no extension.

    Args:
        temporary_directory: Receives the data that exceed the memory limit.
        threads: The number of threads that a query may use.
    """
    try:
        database = _idle_databases.pop()
    except IndexError:
        database = _create_database()
    spill_directory = temporary_directory / f"spill-{uuid.uuid4().hex}"
    memory_mb = max(MIN_MEMORY_MB, MEMORY_MB_PER_THREAD * threads)
    with ExitStack() as cleanup:
        cleanup.enter_context(database)
        with database.cursor() as db:
            yield db.execute(
                f"""SET threads = {threads}; SET memory_limit = '{memory_mb}MB';
                SET temp_directory = {quote_literal(spill_directory)};
                SET preserve_insertion_order = false;
                SET enable_progress_bar = {sys.stdout.isatty()};
                ATTACH ':memory:' AS job; SET search_path = 'job.main,memory.main'"""
            )
        # A database that has spilled cannot change its temp_directory, so it is not reused.
        # With one thread, an idle database is safe to fork.
        if not spill_directory.exists():
            _idle_databases.append(database.execute("DETACH job; SET threads = 1"))
            cleanup.pop_all()


def quote_literal(text: object) -> str:
    """Return a SQL string literal.

    Args:
        text: Any value. It is converted with `str`.
    """
    return "'" + str(text).replace("'", "''") + "'"


def quote_path(path: Path) -> str:
    """Return a SQL string literal for a file to read.

    Args:
        path: Its wildcards are escaped, since DuckDB treats every input path as a glob.
    """
    return quote_literal(re.sub(r"[*?\[]", r"[\g<0>]", str(path)))
