"""The parts of the docs that are written from the code. Run this file to bring them up to date."""

import re
from pathlib import Path

from makegood.core.bounds import Bounds, effect_of
from makegood.core.job_kinds import MODEL_ROLES
from makegood.core.settings import Settings
from makegood.core.stages import diagram

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def _default(field):
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, (), {}) else f"{value:,}" if type(value) is int else f"`{value}`"


def _settings():
    parts = []
    for name, section in Settings.model_fields.items():
        if section.annotation is Bounds:
            continue
        fields = section.annotation.model_fields
        rows = [
            f"| `{key}` | {_default(field)} | {field.description} |"
            for key, field in fields.items()
            if key.removesuffix("_effort") not in MODEL_ROLES
        ]
        if name == "models":
            rows.append(f"| {', '.join(f'`{role}`' for role in MODEL_ROLES)} |  | That role's model. |")
        parts.append("\n".join([f"## {name}", "", "| setting | default | meaning |", "| --- | --- | --- |", *rows]))
    return "\n\n".join(parts)


def _bounds():
    rows = [f"| `{name}` | {_default(field)} | {effect_of(name).text} |" for name, field in Bounds.model_fields.items()]
    return "\n".join(["| setting | default | when it is reached |", "| --- | --- | --- |", *rows])


_PARTS = {"diagram": lambda: f"```mermaid\n{diagram()}\n```", "settings": _settings, "bounds": _bounds}


def regenerated(text):
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: f"{match[1]}{_PARTS[match[2]]()}\n{match[3]}", text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text()))
