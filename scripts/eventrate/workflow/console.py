"""eventrate's own lines in the terminal."""

import sys
from collections.abc import Mapping
from typing import Any

ERROR_PREFIX = "eventrate: error: "
# The logger plugin drops Snakemake's traceback for an exception with this message.
REPORTED_FAILURE = "eventrate states the cause at the end of the run"


def print_message(message: str) -> None:
    """Write to the original stderr, which `eventrate run` does not redirect."""
    print(f"eventrate: {message}\n", end="", file=sys.__stderr__, flush=True)


def get_operator_advice(summary: Mapping[str, Any]) -> str | None:
    """Return advice for the terminal only, if the estimates leave out a trailing gap.

    Args:
        summary: The contents of a run's summary.json.
    """
    gap = summary.get("silence")
    if not (gap and gap["left_out"]):
        return None
    return (
        f"The source has no events from {gap['since']} to {gap['until']}, and the estimates leave "
        "that time out. If it should still be growing, check it. If it has ended, set "
        "`window.end` to its last date. If it is current and no events occurred, set both ends "
        "of `window` to the dates that it covers."
    )
