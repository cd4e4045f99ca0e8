"""The table of settings in docs/config.md. `make docs` rewrites it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from eventrate.config.schema import Settings

HEADER = "| setting | default | meaning |\n| --- | --- | --- |\n"


def _format_rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        default = "required" if field.is_required() else ""
        if isinstance(field.default, str | int | float) and name != "name":
            default = f"`{json.dumps(field.default).strip('"')}`"
        yield f"| `{prefix}{name}` | {default} | {field.description} |\n"
        for field_type in (field.annotation, *get_args(field.annotation)):
            if isinstance(field_type, type) and issubclass(field_type, BaseModel):
                yield from _format_rows(field_type, f"{prefix}{name}.")


def format_settings_table() -> str:
    return HEADER + "".join(_format_rows(Settings))


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(page.read_text().partition(HEADER)[0] + format_settings_table())
