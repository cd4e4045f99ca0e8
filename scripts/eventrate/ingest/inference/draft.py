"""The config that `init` infers, with its comments and unresolved choices."""

from dataclasses import dataclass, field
from typing import Any

from eventrate.ingest.issues import SuggestedSetting

MERGE_KEY = "<<"  # YAML's merge key, with which one line gives several settings


@dataclass
class PendingChoice:
    """Alternative settings. A run stops until the user uncomments one.

    Args:
        message: What is ambiguous.
        suggestions: The alternatives, the likeliest first.
        undecided_key: The setting to list under `undecided`, if the data alone would not stop a
            run.
    """

    message: str
    suggestions: list[SuggestedSetting]
    undecided_key: str | None = None


@dataclass
class Draft:
    """A config under construction.

    Args:
        settings: The inferred values, by dotted key, such as columns.date.
        comments: The explanation of a setting, by its key.
        choices: The choices that a run requires.
        optional_settings: Settings to write commented out, which a run does not require.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    choices: list[PendingChoice] = field(default_factory=list)
    optional_settings: list[SuggestedSetting] = field(default_factory=list)

    def apply_suggestion(self, suggestion: SuggestedSetting) -> None:
        """Add a setting.

        Args:
            suggestion: Its meaning becomes the setting's comment.
        """
        self.settings[suggestion.key] = suggestion.value
        self.comments[suggestion.key] = suggestion.meaning

    def get_trial_settings(self) -> dict[str, Any]:
        """Return `settings` with the first suggestion of each pending choice."""
        defaults = [choice.suggestions[0] for choice in self.choices if choice.suggestions]
        return self.settings | {default.key: default.value for default in defaults}


def nest_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the nested mapping that a config file would give.

    Args:
        settings: Values by dotted key. The mapping under MERGE_KEY is merged into the top level.
    """
    config: dict[str, Any] = {}
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        if key == MERGE_KEY:
            config |= value
        elif section:
            config.setdefault(section, {})[name] = value
        else:
            config[name] = value
    return config
