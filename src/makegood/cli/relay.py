"""`makegood relay`: read the run's requests and answer them."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from makegood.cli.options import AsJson, Folder
from makegood.core.decode import decode
from makegood.core.errors import UsageError
from makegood.core.text import count, printable

app = typer.Typer(help="Answer a run that was started with `--model relay`.")

_LONGEST_ANSWER = 20_000_000
_NEXT_TURN_SECONDS = 60

Full = Annotated[bool, typer.Option("--full", help="Print the whole request, not only what is new.")]
Job = Annotated[str | None, typer.Option("--job", metavar="JOB", help="This job, whoever holds it.")]
Name = Annotated[str | None, typer.Option("--as", metavar="NAME", help="Who you are. A job stays with who took it.")]
Wait = Annotated[float | None, typer.Option("--wait", metavar="SECONDS", min=0, help="How long to wait for a request.")]


@app.callback(invoke_without_command=True)
def relay(
    context: typer.Context,
    folder: Folder = Path(),
    full: Full = False,
    job: Job = None,
    name: Name = None,
    wait: Wait = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        show_next(folder, full, job, name, wait, as_json)
    else:  # options count on either side of the command's name
        context.default_map = {context.invoked_subcommand: context.params}


@app.command("next")
def show_next(
    folder: Folder = Path(),
    full: Full = False,
    job: Job = None,
    name: Name = None,
    wait: Wait = None,
    as_json: AsJson = False,
) -> None:
    """Print a waiting request: what is new in its job. Exits with 3 if there is none."""
    text, facts = _next(folder, name, job, full, wait or 0)
    _print(text, facts, as_json)
    raise typer.Exit(0 if facts["request"] else 3)


@app.command()
def reply(
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="The answer; - is standard input.")] = "-",
    folder: Folder = Path(),
    job: Job = None,
    name: Name = None,
    then_next: Annotated[bool, typer.Option("--next", help="Then print the next request, waiting up to 60 s.")] = False,
    wait: Wait = None,
    as_json: AsJson = False,
) -> None:
    """Answer a waiting request. Exits with 2, and changes nothing, if the answer cannot be used."""
    from makegood.models.relay import Inbox

    try:
        slot = Inbox(_mailbox(folder), name).reply(_read(file), job)
    except (UsageError, OSError) as error:
        typer.echo(printable(f"The reply was not taken. {error}"), err=True)
        if as_json:
            typer.echo(json.dumps({"error": str(error)}))
        raise typer.Exit(2) from None
    calls = [call.name for call in slot.reply.calls] if slot.reply else []
    receipt = {"replied": {"job": slot.job, "turn": slot.turn, "calls": calls}}
    if not as_json:
        typer.echo(printable(f"Reply to {slot.job} taken, with {count(len(calls), 'call')}."))
    if then_next:
        text, facts = _next(folder, name, None, False, _NEXT_TURN_SECONDS if wait is None else wait)
        _print(f"\n{text}", receipt | facts, as_json)
        raise typer.Exit(0 if facts["request"] else 3)
    if as_json:
        typer.echo(json.dumps(receipt))


def _mailbox(folder: Path) -> Path:
    from makegood.runtime import own_folder
    from makegood.runtime.user_files import expanded

    own_folder.require_own(expanded(folder))
    return expanded(folder) / own_folder.NAME / "relay"


def _next(folder: Path, name: str | None, job: str | None, full: bool, wait: float) -> tuple[str, dict[str, Any]]:
    from makegood.models.relay import Inbox  # here, so that other commands do not pay for it

    offer = Inbox(_mailbox(folder), name).next(job, full=full, wait=wait)
    if offer.view is None:
        return offer.note, {"running": offer.running, "request": None}
    where = [] if folder == Path() else ["--dir", str(folder)]
    who = ["--as", name] if name else []
    text = offer.view.text(shlex.join(["makegood", "relay", "reply", *where, *who, "--job", offer.view.job, "--next"]))
    if not offer.running:
        text += "\nThe run is not going. Your reply is kept for `makegood resume`."
    return text, {"running": offer.running, "request": offer.view.model_dump(mode="json")}


def _print(text: str, facts: dict[str, Any], as_json: bool) -> None:
    # As bytes, so that no locale can refuse a character of the request.
    typer.echo((json.dumps(facts | {"text": text}) if as_json else printable(text)).encode())


def _read(file: str) -> str:
    from makegood.runtime.user_files import expanded

    if file == "-":
        if sys.stdin.isatty():
            typer.echo("Paste the answer, then press Ctrl-D on an empty line.", err=True)
        data = sys.stdin.buffer.read(_LONGEST_ANSWER + 1)
    else:
        with expanded(file).open("rb") as stream:
            data = stream.read(_LONGEST_ANSWER + 1)
    if len(data) > _LONGEST_ANSWER:
        raise UsageError("The answer is over 20 MB. Spread the work over several replies.")
    return decode(data, "The answer")
