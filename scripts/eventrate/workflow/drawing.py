"""A process pool for the figures, since Matplotlib holds the GIL and jobs are threads."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing import forkserver

from eventrate.errors import Problem
lazy from eventrate.report.context import ReportContext
lazy from eventrate.report.figures import render_figures
lazy from eventrate.report.rendered_figure import RenderedFigure


def start_fork_server() -> None:
    """Have the standard library's fork server import Matplotlib while the earlier jobs run."""
    forkserver.set_forkserver_preload(["eventrate.workflow.drawing_preload"])
    # Otherwise a user's file such as calendar.py would shadow a module in the server.
    is_set_by_user = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    forkserver.ensure_running()
    if not is_set_by_user:
        del os.environ["PYTHONSAFEPATH"]


def _initialize_worker() -> None:
    """Exit with the parent: after `kill -9`, a worker would wait for work for ever."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent, daemon=True).start()


def _render_selection(context: ReportContext, selection: slice) -> dict[str, RenderedFigure]:
    """A wrapper, so that pickling the call does not import Matplotlib in the parent."""
    return render_figures(context, selection=selection)


def render_in_parallel(context: ReportContext, process_count: int) -> dict[str, RenderedFigure]:
    """Render every figure that applies.

    Args:
        context: The results and settings to draw.
        process_count: How many worker processes share the figures. With 1, none is started.
    """
    if process_count == 1:
        return render_figures(context)
    selections = [slice(first, None, process_count) for first in range(process_count)]
    process_context = multiprocessing.get_context("forkserver")
    try:
        with ProcessPoolExecutor(process_count, process_context, _initialize_worker) as pool:
            rendered = list(pool.map(_render_selection, [context] * process_count, selections))
    except BrokenExecutor:
        raise Problem("A process that draws the figures was killed. Run again.") from None
    return {name: figure for part in rendered for name, figure in part.items()}
