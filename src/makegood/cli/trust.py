"""The `trust` command, and the prompt for consent when a run that is started at a terminal needs it."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from makegood.cli.options import AsJson, Folder
from makegood.cli.screen import Screen, print_json, screen_for

T = TypeVar("T")


def register(app: typer.Typer) -> None:
    app.command()(trust)


def trust(
    folder: Folder = Path(),
    revoke: Annotated[bool, typer.Option("--revoke", help="Take your consent back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Allow what a repository's makegood.toml asks for.

    Your consent is kept outside the project, and lapses when those settings change.
    """
    from makegood.runtime import config, consent
    from makegood.runtime.user_files import expanded

    with screen_for(folder, as_json) as screen:
        folder = expanded(folder)
        settings = {} if revoke else config.filed(folder)
        asked = consent.widenings(settings)
        if revoke:
            consent.withdraw_consent(folder)
            screen.say("Your consent is taken back. A run that has begun keeps its settings.")
        elif asked:
            consent.give_consent(folder, settings)
            screen.bullets(f"{consent.SETTINGS_FILE} asks for", [str(each) for each in asked])
            screen.gap()
            screen.say("Allowed, until these change. To take it back:", label=("✓ ", "green"))
            screen.command(screen.with_dir("makegood trust --revoke"))
        else:
            screen.say(f"No {consent.SETTINGS_FILE} here asks for anything that needs your consent.")
        if as_json:
            print_json({"trusted": asked})


def with_consent(folder: Path, start: Callable[[], T]) -> T:
    """Calls `start`. If it needs consent, asks the operator and calls it again. `--yes` does not give consent.

    The second call is safe, since `NeedsConsent` is raised before anything is started.
    """
    from makegood.cli.keyboard import Keyboard
    from makegood.runtime import consent

    try:
        return start()
    except consent.NeedsConsent as needed:
        if not Keyboard.is_available():
            raise
        screen = Screen(folder, stderr=True)
        asked = [str(each) for each in consent.widenings(needed.settings)]
        screen.bullets(f"This repository's {consent.SETTINGS_FILE} asks for", asked)
        screen.say(("Allow that? Say yes only if you trust whoever wrote it.", "bold"))
        keyboard = Keyboard()
        keyboard.forget()
        try:
            if keyboard.ask(screen, "yes or no").casefold() not in ("y", "yes"):
                raise
        except EOFError:
            raise needed from None
        consent.give_consent(needed.folder, needed.settings)
    return start()
