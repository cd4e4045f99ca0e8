"""How often does this happen, how sure are we, and has it changed?"""

# The commands start without the numerical libraries.
lazy from importlib.metadata import version

from eventrate.errors import Problem
lazy from eventrate.api import Analysis, analyse

__all__ = ["Analysis", "Problem", "analyse"]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
