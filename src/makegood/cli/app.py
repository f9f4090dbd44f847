"""Registers every command, and turns errors into messages and exit statuses."""

import traceback
from collections.abc import Sequence
from inspect import getdoc
from typing import Annotated

import typer

from makegood.cli import doctor, driving, operator, previewing, reading, relay, replaying, rounds, trust, web, worker
from makegood.cli.screen import Screen, print_json
from makegood.core.errors import UsageError


def run(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    as_json = "--json" in arguments
    try:
        group = typer.main.get_command(make_app())
        with group.make_context("makegood", list(arguments) or ["--help"]) as context:
            group.invoke(context)
    except typer.Exit as ended:
        return ended.exit_code
    except KeyboardInterrupt:
        return _fail(130, "Interrupted.", as_json)
    except UsageError as error:
        return _fail(2, str(error), as_json)
    except typer.TyperException as error:
        return _fail(2, _misuse(error), as_json)
    except Exception as error:
        _fail(1, f"makegood has a bug: {type(error).__name__}: {error}\nWhatever was stored is kept.", as_json)
        Screen(stderr=True).say((traceback.format_exc().rstrip(), "dim"))
        return 1
    return 0


def _misuse(error: typer.TyperException) -> str:
    message = error.format_message()
    command = context.command_path if (context := getattr(error, "ctx", None)) else "makegood"
    hint = " Put text of several words in quotes." if "extra argument" in message else ""
    return f"{message}{'' if message.endswith(('.', '?', '?)')) else '.'}{hint} See `{command} --help`."


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="From one line of brief to software that is proven to work.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_top)
    for module in (driving, reading, operator, web, previewing, doctor, trust, worker, replaying, rounds):
        module.register(app)
    for command in app.registered_commands:  # or the list would cut each summary short
        command.short_help = command.short_help or (getdoc(command.callback) or "").partition("\n\n")[0]
    app.add_typer(relay.app, name="relay")
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from makegood.runtime.version import own_version

        print(f"makegood {own_version()}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _fail(code: int, message: str, as_json: bool) -> int:
    Screen(stderr=True).say(message, label=("Error: ", "bold red"))
    if as_json:
        print_json({"error": message})
    return code
