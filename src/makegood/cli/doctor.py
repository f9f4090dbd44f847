"""The `doctor` command."""

from pathlib import Path
from typing import Annotated

import typer

from makegood.cli.options import AsJson, BaseUrl, Folder, Model, Overrides
from makegood.cli.screen import print_json, screen_for
from makegood.core.text import printable

_STYLES = {"works": "green", "lacks": "yellow", "fails": "red"}


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    folder: Folder = Path(),
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    full: Annotated[
        bool, typer.Option("--full", help="For a few cents, test each model further, and print a report to share.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Prove that each model answers and the sandbox confines a command."""
    from makegood.runtime.bug_report import bug_report
    from makegood.runtime.doctor import examine, model_settings
    from makegood.runtime.project import Project
    from makegood.runtime.runs import Options

    with screen_for(folder, as_json) as screen:
        findings = []
        project, options = Project(folder), Options(model, base_url, overrides or ())
        for found in examine(project, options, lambda text: screen.say(text, indent=2), full=full):
            finding = found.model_copy(update={"fix": found.fix and screen.with_dir(found.fix)})
            findings.append(finding)
            mark = ("✓ ", "green") if finding.ok else ("✗ ", "red")
            screen.say((f"{finding.subject}: ", "bold"), finding.sentence, label=mark)
            if finding.offers:
                screen.say(f"It offers {', '.join(finding.offers)}.", indent=2)
            if finding.lacks:
                screen.say((f"It lacks {', '.join(finding.lacks)}, which only some briefs need.", "yellow"), indent=2)
            for tried in finding.tried:
                screen.say(f"{tried.feature}: ", (f"{tried.result}. ", _STYLES[tried.result]), tried.note, indent=2)
            if finding.fix:
                screen.command(finding.fix)
        ok = all(finding.ok for finding in findings)
        report = {"report": bug_report(findings, model_settings(project, options))} if full else {}
        if report and not as_json:
            screen.heading("For a bug report (it holds no key or address)")
            print(printable(report["report"]))
        screen.heading("Ready to build." if ok else "Not ready to build.", "bold green" if ok else "bold red")
        if as_json:
            print_json({"ok": ok, "findings": findings, **report})
        raise typer.Exit(0 if ok else 3)
