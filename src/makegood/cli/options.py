"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Option("--dir", metavar="DIR", help="The project's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and progress on standard error.")]
Model = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help="PROVIDER:NAME, or NAME with --base-url, or relay.")
]
BaseUrl = Annotated[str | None, typer.Option("--base-url", metavar="URL", help="An OpenAI-compatible server.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting, over makegood.toml, such as bounds.usd=5. Repeatable."),
]
Answers = Annotated[Path | None, typer.Option("--answers", metavar="FILE", help="A TOML file of topic = answer.")]
Port = Annotated[int | None, typer.Option("--port", metavar="N", min=0, max=65535, help="On 127.0.0.1.")]
Open = Annotated[bool, typer.Option("--open/--no-open", help="Open it in your browser.")]
Mode = Annotated[str | None, typer.Option("--mode", metavar="MODE", help="quick, standard (the default) or thorough.")]


def with_mode(overrides: list[str] | None, mode: str | None) -> list[str]:
    return [*(overrides or ()), *([] if mode is None else [f"run.mode={mode}"])]
