"""Replays a recording through the real driver, with real git, sandbox and checks, and no model."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from makegood.core import events as ev
from makegood.core.bounds import Bounds
from makegood.core.errors import Halt, UsageError
from makegood.core.settings import RECORDING, ModelSettings
from makegood.core.stages import Stop
from makegood.rounds.player import GO_LIVE, Player, divergence_halt
from makegood.rounds.recording import End, Head, OperatorInputs, Recording, Session
from makegood.runtime import runs
from makegood.runtime.attachments.gathering import Gathered
from makegood.runtime.driver import Observer
from makegood.runtime.project import Project
from makegood.views.status import Status

DEMO = Path(__file__).with_name("recordings") / "honest.jsonl"
# These stops are kept as they are: a fault of this machine or of makegood says more than `left_recording`.
_PLAIN = (
    "interrupted",
    "left_recording",
    "sandbox_lacks",
    "sandbox_unavailable",
    "disk_full",
    "database_unreachable",
    "delivery_blocked",
    "bug",
)


def replay(
    project: Project, recording: Recording, overrides: Sequence[str] = (), watcher: Observer | None = None
) -> Status:
    return list(sessions(project, recording, overrides, watcher))[-1]


def sessions(
    project: Project, recording: Recording, overrides: Sequence[str] = (), watcher: Observer | None = None
) -> Iterator[Status]:
    """The status after each of the recording's sessions, for as long as the run keeps to it."""
    head, player = recording.head, Player(recording, watcher)
    started = False
    while isinstance(session := player.next, Session):
        player.advance()
        options = _options(head, session, overrides, player)
        if started:
            status = runs.resume(project, options, player)
        else:
            require_no_model(project, recording, overrides)
            _lay_out(project, head)
            status, started = runs.build(project, head.brief, options, head.checks, player), True
        if _ended_alike(player, status):
            player.advance()
            with project.journal() as journal:
                while isinstance(player.next, OperatorInputs) and not player.left:
                    player.speak(journal)
            if not player.left:
                yield status
                continue
        yield _leave(project, player, status)
        return


def require_no_model(project: Project, recording: Recording, overrides: Sequence[str]) -> None:
    """Refuses overrides that name a model, and any invalid setting. Writes nothing."""
    first = recording.steps[0]
    assert isinstance(first, Session)
    options = _options(recording.head, first, overrides, Player(recording))
    if runs.terms_for(project, options).settings.models.roster() != [RECORDING]:
        raise UsageError("A replay calls no model. Leave out the settings under `models`.")


def _options(head: Head, session: Session, overrides: Sequence[str], player: Player) -> runs.Options:
    settings = [*_settings(head, session), f"project.surveyor={player.has_role('surveyor')}", *overrides]
    return runs.Options(
        overrides=settings,
        answers=session.answers,
        yes=session.yes,
        offline_models={RECORDING: player},
        policy=head.policy,
        gathered=Gathered(list(head.attachments), {hashlib.sha256(blob).hexdigest(): blob for blob in head.blobs}),
    )


def _settings(head: Head, session: Session) -> list[str]:
    """Sets every bound and model explicitly, so that neither an earlier session nor a makegood.toml affects them."""
    bounds = session.bounds.model_dump() | {"tokens": max(Bounds().token_cap, 3 * head.spend.tokens)}
    if not head.went_in_circles:
        # Tool results differ between machines: with no browser, every `look` gives the same one, as a repeat would.
        bounds["repeats"] = max(session.bounds.repeats, session.bounds.job_turns)
    models = {name: None for name, field in ModelSettings.model_fields.items() if field.default is None}
    return [
        *(f"bounds.{name}={value}" for name, value in bounds.items()),
        *(f"models.{name}={value}" for name, value in (models | {"default": RECORDING}).items()),
        f"run.mode={session.mode}",
        f"models.dialect={'compact' if session.compact else 'auto'}",
        f"sandbox.browser={'auto' if session.browser else 'off'}",
    ]


def _lay_out(project: Project, head: Head) -> None:
    try:
        for file in head.files:
            path = project.folder / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.base64)
            path.chmod(0o755 if file.executable else 0o644)
    except OSError as error:
        raise UsageError(f"The recording's files cannot be put in {project.folder}: {error.strerror}.") from None


def _ended_alike(player: Player, status: Status) -> bool:
    if player.left or not isinstance(end := player.next, End):
        return False
    mechanism = status.stop.mechanism if status.stop else None
    if end.cut:
        return player.cut or mechanism not in _PLAIN
    return (status.stage, mechanism) == (end.stage, end.mechanism)


def _leave(project: Project, player: Player, status: Status) -> Status:
    if not (stop := status.stop) or stop.mechanism == "left_recording":
        return status
    if stop.mechanism == "interrupted" and not player.left:
        halt = Halt("interrupted", "The replay was interrupted. Replay it anew, or let a live model go on.", GO_LIVE)
    elif stop.mechanism in _PLAIN and not player.left:
        return status
    else:
        stopped = f"The recording goes on with {player.awaited()}, but the run stopped: {stop.sentence}"
        halt = divergence_halt(player.left or stopped)
    stop = Stop(stage=status.stage, mechanism=halt.mechanism, sentence=halt.sentence, next=halt.next)
    with project.journal() as journal:
        journal.write([ev.Stopped(stop=stop)], "system")
    return project.status()
