"""Imported by the fork server, so that each worker starts with Matplotlib and its fonts loaded."""

import gc

from eventrate.workflow.process import tune_interpreter

tune_interpreter()

from eventrate.report.figures import load_fonts_and_writers  # noqa: E402

load_fonts_and_writers()
gc.freeze()
