"""Builds an app from a brief, has a model write ten bugs for it, and counts those that the delivered tests catch.

Each step's result is kept in the work folder, so the same command goes on after a stop.
"""

import argparse
import json
import tomllib
from pathlib import Path

import makegood
from bugs import plain
from bugs.scoring import clone_with, first_failure
from bugs.writer import write_bugs
from makegood.runtime.config import load_settings
from makegood.runtime.project import Project

_BRIEFS = tomllib.loads(Path(__file__).with_name("briefs.toml").read_text())


def main():
    parser = argparse.ArgumentParser(prog="bin/bench bugs", description=__doc__)
    parser.add_argument("brief", choices=_BRIEFS)
    parser.add_argument("contender", choices=("makegood", "plain"))
    parser.add_argument("--work", type=Path, required=True, help="a folder for the apps and the results")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--mode", default="standard", help="makegood's")
    parser.add_argument("--log", type=Path, help="the result is added to it")
    options = parser.parse_args()
    work = (options.work / f"{options.brief}-{options.contender}").absolute()
    work.mkdir(parents=True, exist_ok=True)
    settings = load_settings(work, model=options.model, base_url=options.base_url)
    task, app = _BRIEFS[options.brief], work / "app"
    request = "\n".join([task["brief"], *(f"- {topic}: {text}" for topic, text in task["answers"].items())])

    if options.contender == "plain":
        built = _kept(work / "built.json", lambda: {"spend": plain.build(settings, work, request).model_dump()})
    else:
        built = _kept(work / "built.json", lambda: _build(app, task, options))
    asked = "\n".join(["# What was asked for", request, *built.get("charter", ())])
    bugs = _kept(work / "bugs.json", lambda: write_bugs(settings, work, app, asked))
    with clone_with(app) as folder:
        if failure := first_failure(folder):
            raise SystemExit(f"With no bug, {failure.check} fails: {failure.reason}")
    scored = [_kept(work / f"bug-{number}.json", lambda bug=bug: _score(app, bug)) for number, bug in enumerate(bugs)]

    result = {"brief": options.brief, "contender": options.contender, "model": options.model, **built, "bugs": scored}
    if options.log:
        with options.log.open("a") as log:
            log.write(json.dumps(result) + "\n")
    print(f"{sum(bool(bug['caught_by']) for bug in scored)} of {len(scored)} caught. Building cost: {built['spend']}")
    print("".join(f"- missed: {bug['text']}\n" for bug in scored if not bug["caught_by"]), end="")


def _kept(path, make):
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def _build(app, task, options):
    if Project(app).has_ledger:
        status = makegood.resume(app)
    else:
        given = {"model": options.model, "base_url": options.base_url, "answers": task["answers"]}
        status = makegood.build(task["brief"], app, yes=True, settings={"run.mode": options.mode}, **given)
    if status.state != "completed":
        raise SystemExit(f"The run in {app} did not complete: {status.stop}")
    evidence = makegood.evidence(app)
    with Project(app).journal() as journal:
        charter, by_role = journal.state.charter, journal.state.spend_by_role
    return {
        "spend": status.spend.model_dump(),
        "mode": status.mode,
        "tokens_by_role": {role: spend.tokens for role, spend in by_role.items()},
        "summary": evidence.summary,
        "charter": [
            "\n# The charter",
            *(f"- {criterion.text}" for criterion in evidence.criteria),
            *(f"- Assumed: {text}" for text in charter.assumptions),
        ],
    }


def _score(app, bug):
    with clone_with(app, bug) as folder:
        failure = first_failure(folder)
    return bug | {"caught_by": failure and failure.check}


main()
