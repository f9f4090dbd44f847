"""What came of `--pr` for each run, kept beside its description. If this is lost, the forge is asked again."""

from pathlib import Path

from pydantic import ValidationError

from makegood.core.state import State
from makegood.core.value import Value
from makegood.git.disk import put
from makegood.views.choices import Choice
from makegood.views.status import Status

PUBLISH = "makegood resume --pr"


class Publication(Value):
    """With neither a URL nor an error, no pull request is wanted."""

    url: str | None = None
    branch: str | None = None  # on the remote
    error: str | None = None
    warnings: tuple[str, ...] = ()


UNFINISHED = Publication(error="makegood has not finished opening it.")


def publication_of(home: Path, state: State) -> Publication:
    if state.stage != "completed":
        return Publication()
    try:
        return Publication.model_validate_json(_path(home, state).read_bytes())
    except (OSError, ValidationError):
        return UNFINISHED if state.terms.pr else Publication()


def keep_publication(home: Path, state: State, publication: Publication) -> None:
    put(_path(home, state), publication.model_dump_json().encode())


def with_publication(home: Path, state: State, status: Status) -> Status:
    """Adds the pull request to a status, unless it has it already."""
    if status.pull_request_url or status.pull_request_error:
        return status
    return status_with(status, publication_of(home, state))


def status_with(status: Status, publication: Publication) -> Status:
    again = (Choice(to="open the pull request", command=PUBLISH),) if publication.error else ()
    return status.model_copy(
        update={
            "pull_request_url": publication.url,
            "pull_request_error": publication.error,
            "warnings": (*status.warnings, *publication.warnings),
            "choices": (*status.choices, *again),
        }
    )


def _path(home: Path, state: State) -> Path:
    return home / "pull-requests" / f"{state.trunk}.json"
