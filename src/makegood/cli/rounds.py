"""`round`, which measures makegood, and `rounds`, which shows and annotates the log."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from makegood.cli.options import AsJson, BaseUrl, Model, Overrides
from makegood.cli.screen import Screen, print_json, screen_for
from makegood.core.errors import UsageError
from makegood.runtime.user_files import plain_name

if TYPE_CHECKING:
    from makegood.rounds.log import Log

ExperimentFile = Annotated[
    Path | None, typer.Option("--experiment", metavar="FILE", help="A TOML file with a brief and arms of your own.")
]
LogFile = Annotated[Path | None, typer.Option("--log", metavar="FILE", help="The round log. Default: rounds.jsonl.")]
LogFolder = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="Use the log of the round, or rounds, in this folder.")
]
Testing = Annotated[str | None, typer.Option("--testing", metavar="TEXT", help="What this round is meant to test.")]
Rerun = Annotated[str | None, typer.Option("--rerun", metavar="NUMBER", help="Log it as a re-run of this round.")]
Fields = Annotated[
    list[str] | None, typer.Option("--field", metavar="NAME=VALUE", help="One of a row's fields. Repeatable.")
]


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    csv = "csv"


def register(app: typer.Typer) -> None:
    app.command("round")(run_round)
    group = typer.Typer()
    group.callback(invoke_without_command=True)(rounds)
    for command in (compare, add, note, close):
        group.command()(command)
    app.add_typer(group, name="rounds")


def run_round(
    arm: Annotated[str | None, typer.Option("--arm", metavar="ARM", help="honest or control, or one of yours.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="The round's folder. If it is in use: a new one inside.")
    ] = None,
    testing: Testing = None,
    repeat: Annotated[int | None, typer.Option("--repeat", metavar="N", min=1, help="Run so many rounds.")] = None,
    experiment: ExperimentFile = None,
    log: LogFile = None,
    rerun: Rerun = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the round in --dir.")] = False,
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run a fixed brief with an automatic operator, and log how far it got."""
    from makegood.cli import measuring
    from makegood.rounds.annotating import plain
    from makegood.rounds.experiment import read_experiment
    from makegood.rounds.log import LOG_NAME, Log
    from makegood.rounds.running import RoundSpec
    from makegood.runtime.runs import Options

    options = Options(model, base_url, overrides or ())
    with screen_for(folder or Path(), as_json) as screen:
        if resume:
            if arm or repeat or experiment or log or rerun:
                raise UsageError("A resumed round keeps its arm, experiment and log. Leave out those options.")
            measuring.resume_round(screen, options, None if testing is None else plain(testing))
        chosen = read_experiment(experiment)
        if arm is None:
            raise UsageError(f"Give --arm, one of: {', '.join(each.name for each in chosen.arms)}.")
        spec = RoundSpec(
            experiment=chosen,
            arm=chosen.arm(arm),
            log=Log(log or Path(LOG_NAME)).path,
            testing=plain(testing or ""),
            rerun=rerun and rerun.strip().casefold(),
        )
        measuring.run_rounds(screen, spec, options, repeat, named_folder=folder is not None, named_log=log is not None)


def rounds(
    context: typer.Context,
    folder: LogFolder = None,
    log: LogFile = None,
    format: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to show it.")] = Format.text,
    as_json: AsJson = False,
) -> None:
    """Show the round log, and where the stop has moved."""
    if context.invoked_subcommand:
        if folder or log or as_json or format != Format.text:
            raise UsageError(f"Put the options after `{context.invoked_subcommand}`.")
        return
    from makegood.rounds import report
    from makegood.rounds.comparison import history_of

    opened = _open(folder, log)
    history = history_of(opened.read())
    if as_json or format == Format.json:
        print_json(history)
    elif format == Format.csv:
        print(report.as_csv(history))
    elif not history.rounds:
        print(f"{opened.path} has no rounds yet. To run one: makegood round --arm honest")
    else:
        print(report.as_markdown(history) if format == Format.markdown else report.as_text(history))


def compare(
    arm: Annotated[str | None, typer.Option("--arm", metavar="ARM", help="Only this arm.")] = None,
    folder: LogFolder = None,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the completion rate and the spread of cost, within each arm."""
    from makegood.rounds import report
    from makegood.rounds.comparison import history_of

    known = history_of(_open(folder, log).read()).arms
    if not (arms := [each for each in known if arm is None or each.arm == plain_name(arm)]):
        names = ", ".join(each.arm for each in known)
        raise UsageError(f"The log's arms are: {names}." if names else "The log has no rounds to compare yet.")
    if as_json:
        print_json({"arms": arms})
    else:
        print("\n\n".join(report.block(report.arm_lines(each)) for each in arms))


def add(
    stage: Annotated[str, typer.Option("--stage", metavar="STAGE", help="Where it stopped, or completed.")],
    sentence: Annotated[str, typer.Argument(metavar="[SENTENCE]", help="What stopped it.")] = "",
    arm: Annotated[str, typer.Option("--arm", metavar="ARM", help="Leave it out if nobody recorded it.")] = "",
    mechanism: Annotated[str, typer.Option("--mechanism", metavar="WORD", help="Such as provider_auth.")] = "",
    model: Annotated[str, typer.Option("--model", metavar="MODEL")] = "",
    testing: Testing = None,
    fields: Fields = None,
    rerun: Rerun = None,
    experiment: ExperimentFile = None,
    folder: LogFolder = None,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Enter a round that was run elsewhere. What you leave out is shown as unknown."""
    from makegood.rounds import annotating
    from makegood.rounds.experiment import read_experiment
    from makegood.rounds.log import brief_of

    opened = _open(folder, log, must_exist=False)
    brief = (not experiment and brief_of(opened.read())) or read_experiment(experiment).brief
    given = {"stage": stage, "sentence": sentence, "arm": arm, "mechanism": mechanism, "model": model}
    assignments = [f"{name}={value}" for name, value in (given | {"testing": testing or ""}).items()]
    _show_row(opened, annotating.add_round(opened, brief, [*assignments, *(fields or ())], rerun), as_json)


def note(
    number: Annotated[str, typer.Argument(metavar="ROUND", help="Such as 3 or 3b.")],
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    fields: Fields = None,
    folder: LogFolder = None,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Add a note to a row. With --field it corrects the row, which stays in the log as it was."""
    from makegood.rounds import annotating

    opened = _open(folder, log)
    _show_row(opened, annotating.add_note(opened, number, text, fields or ()), as_json)


def close(
    id: Annotated[str, typer.Argument(metavar="FINDING", help="Such as F2.")],
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help="What was done about it.")] = "",
    folder: LogFolder = None,
    log: LogFile = None,
    as_json: AsJson = False,
) -> None:
    """Close a finding. It reopens if a later round shows it again."""
    from makegood.rounds import annotating
    from makegood.rounds.comparison import history_of

    opened = _open(folder, log)
    id = annotating.close_finding(opened, id, text)
    if as_json:
        print_json(history_of(opened.read()).finding(id))
    else:
        print(f"{id} is closed.")


def _open(folder: Path | None, path: Path | None, *, must_exist: bool = True) -> "Log":
    from makegood.rounds import running
    from makegood.rounds.log import Log

    with screen_for(folder or Path(), as_json=False):
        log = Log(path) if path else running.find_log(folder or Path())
    if path and must_exist and not os.path.lexists(log.path):
        raise UsageError(f"There is no log at {log.path}. Check the path.")
    running.catch_up(log)
    log.read()
    for number in log.torn:
        Screen(stderr=True).say(f"Line {number} of {log.path} was cut short, and is passed over.")
    return log


def _show_row(log: "Log", number: str, as_json: bool) -> None:
    from makegood.rounds import report
    from makegood.rounds.comparison import history_of

    history = history_of(log.read())
    if as_json:
        print_json(history.row(number))
    else:
        print(report.block(report.row_lines(history.row(number), history.findings)))
