"""Snakemake's usual console log, without the tracebacks of failures that eventrate explains."""

import sys
from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase

lazy from eventrate.workflow.console import REPORTED_FAILURE

# `publish` writes the files that `provide_latest_file` declares.
EXPECTED_WARNING = "provide_latest_file were not present when the DAG was created"


class LogHandler(LogHandlerBase):
    """Selected by `--logger eventrate`, which the default profile sets."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def emit(self, record: LogRecord) -> None:
        message = self.format(record)
        if message in ("", "None") or REPORTED_FAILURE in message or EXPECTED_WARNING in message:
            return
        stream = sys.stdout if self.common_settings.stdout else sys.stderr
        print(message, file=stream, flush=True)
