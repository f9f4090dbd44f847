"""The `doctor` command."""

from pathlib import Path

import typer

from makegood.cli.options import AsJson, BaseUrl, Folder, Model, Overrides
from makegood.cli.screen import print_json, screen_for


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    folder: Folder = Path(),
    model: Model = None,
    base_url: BaseUrl = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Prove that each model answers and the sandbox confines a command."""
    from makegood.runtime.doctor import examine
    from makegood.runtime.project import Project
    from makegood.runtime.runs import Options

    with screen_for(folder, as_json) as screen:
        findings = []
        options = Options(model, base_url, overrides or ())
        for found in examine(Project(folder), options, lambda wait: screen.say((wait, "dim"), indent=2)):
            finding = found.model_copy(update={"fix": found.fix and screen.with_dir(found.fix)})
            findings.append(finding)
            mark = ("✓ ", "green") if finding.ok else ("✗ ", "red")
            screen.say((f"{finding.subject}: ", "bold"), finding.sentence, label=mark)
            if finding.offers:
                screen.say(f"It offers {', '.join(finding.offers)}.", indent=2)
            if finding.lacks:
                screen.say((f"It lacks {', '.join(finding.lacks)}, which only some briefs need.", "yellow"), indent=2)
            if finding.fix:
                screen.command(finding.fix)
        ok = all(finding.ok for finding in findings)
        screen.heading("Ready to build." if ok else "Not ready to build.", "bold green" if ok else "bold red")
        if as_json:
            print_json({"ok": ok, "findings": findings})
        raise typer.Exit(0 if ok else 3)
