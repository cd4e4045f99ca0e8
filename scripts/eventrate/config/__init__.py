"""The config, validated once. docs/config.md is made from the descriptions here."""

# `eventrate verify` needs the error codes, but not pydantic.
lazy from eventrate.config.data_settings import AggregationSettings, ParseSettings
lazy from eventrate.config.schema import Settings

__all__ = ["AggregationSettings", "ParseSettings", "Settings"]
