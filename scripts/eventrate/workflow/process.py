"""Settings for the process in which the workflow runs."""

import atexit
import gc
import os
import signal
import threading
import time
from functools import cache

from eventrate.errors import STOP_REQUESTED

STOP_TIMEOUT_SECONDS = 15
# A run is mostly imports, whose objects the default threshold would rescan many times.
GC_ALLOCATION_THRESHOLD = 700_000


@cache
def watch_stop_signals(force_exit: bool) -> None:
    """Set STOP_REQUESTED on SIGTERM or SIGINT, beside Snakemake's own handlers.

    Args:
        force_exit: Exit STOP_TIMEOUT_SECONDS later. Snakemake's handler waits for the running
            jobs and can deadlock, and a run is safe to kill at any point.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    signal.set_wakeup_fd(write_descriptor)

    def wait_for_signal() -> None:
        while os.read(read_descriptor, 1)[0] not in (signal.SIGTERM, signal.SIGINT):
            pass
        STOP_REQUESTED.set()
        if force_exit:
            time.sleep(STOP_TIMEOUT_SECONDS)
            os._exit(1)

    threading.Thread(target=wait_for_signal, daemon=True).start()


@cache
def tune_interpreter() -> None:
    """Cut the start-up cost of garbage collection and of BLAS threads."""
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    gc.freeze()
    atexit.register(gc.freeze)
    # The matrices are small, so more threads would only take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
