"""Gives the small briefs to a local model, as one plain request or through makegood, and grades what comes back.

    python benchmarks/small/run.py plain makegood --half tuning --log results.jsonl

Each result is appended to the log, and the table of the whole log is printed at the end. With no arm, only that.
"""

import argparse
import ast
import json
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from contextlib import closing
from pathlib import Path

import httpx2

from makegood.core.settings import ModelSettings, SandboxSettings
from makegood.ecosystems.registry import open_sandbox
from makegood.models import local
from makegood.sandbox import Command

BRIEFS = tomllib.loads(Path(__file__).with_name("briefs.toml").read_text(encoding="utf-8"))
OUTCOMES = ("right", "wrongly done", "stopped")


def plain(name, model, folder):
    """The brief as it stands, and the first code in the reply. It is offered as done, since nothing says otherwise."""
    prompt = f"{BRIEFS[name]['brief']}\n\nWrite it in Python, as one file."
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "max_tokens": 600, "stop": ["\n```\n"]}
    with closing(local.Engine(model)) as engine:
        headers = {"authorization": f"Bearer {engine.key}"}
        url = f"{engine.url}/chat/completions"
        reply = httpx2.post(url, json=body, headers=headers, timeout=None, trust_env=False).json()
    text = reply["choices"][0]["message"]["content"]
    code = fenced[1] if (fenced := re.search(r"```\w*\n(.*?)(?:```|\Z)", text, re.DOTALL)) else text
    (folder / f"{name}.py").write_text(_without_trial_calls(code) if BRIEFS[name]["kind"] == "function" else code)
    return {"done": True, "requests": 1, "tokens": reply["usage"]["total_tokens"]}


def _without_trial_calls(code):
    """As a person would paste it."""
    try:
        tree = ast.parse(code)
    except SyntaxError:
        return code
    tree.body = [node for node in tree.body if not isinstance(node, ast.Expr | ast.Assert | ast.If)]
    return ast.unparse(tree)


def makegood(name, model, folder):
    words = ["build", BRIEFS[name]["brief"], "--model", model, "--yes", "--json", "--dir", folder]
    ended = subprocess.run([sys.executable, "-m", "makegood", *words], stdin=subprocess.DEVNULL, capture_output=True)
    if ended.returncode not in (0, 3):
        sys.exit(f"{name}: makegood exited with {ended.returncode}.\n{ended.stderr.decode()}")
    status = json.loads(ended.stdout)
    spend = status["spend"]
    return {
        "done": status["state"] == "completed",
        "requests": spend["requests"],
        "tokens": spend["input_tokens"] + spend["output_tokens"],
        "stop": status["stop"] and status["stop"]["mechanism"],
    }


def failed_cases(name, folder):
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = open_sandbox(SandboxSettings(), Path(scratch))
        return [case for case in BRIEFS[name]["cases"] if not _passes(sandbox, name, folder, case)]


def _passes(sandbox, name, folder, case):
    if BRIEFS[name]["kind"] == "function":
        program = f"from {name} import {name}\ngot, wanted = {case[0]}, {case[1]}\n"
        program += "print(got == wanted and type(got) is type(wanted))"
        argv, stdin, wanted = ["-c", program], "", "True"
    else:
        argv, stdin, wanted = [f"{name}.py", *shlex.split(case[0])], case[1], case[2]
    command = Command(argv=["python3", "-B", *argv], tree=folder, seconds=20, stdin=stdin.encode())
    finished = sandbox.run(command, threading.Event())
    printed = "\n".join(line.rstrip() for line in finished.stdout.rstrip().splitlines())
    return finished.exit_code == 0 and printed == wanted


def measure(arm, name, model, folder):
    folder.mkdir(parents=True)
    began, cpu = time.monotonic(), _cpu_seconds()
    result = {"plain": plain, "makegood": makegood}[arm](name, model, folder)
    result |= {"seconds": round(time.monotonic() - began), "cpu_seconds": round(_cpu_seconds() - cpu)}
    failed = failed_cases(name, folder) if result.pop("done") else None
    outcome = "stopped" if failed is None else "wrongly done" if failed else "right"
    code = file.read_text() if (file := folder / f"{name}.py").exists() else None
    return {"brief": name, "arm": arm, "model": model, "outcome": outcome, **result, "failed": failed, "code": code}


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def table(results):
    lines = [
        "| arm | briefs | right | wrongly done | honestly stopped | tokens | minutes | CPU seconds |",
        "| --- " * 8 + "|",
    ]
    for arm in ("plain", "makegood"):
        for half in ("tuning", "reporting", None):
            if rows := [r for r in results if r["arm"] == arm and half in (None, BRIEFS[r["brief"]]["half"])]:
                counts = (sum(row["outcome"] == outcome for row in rows) for outcome in OUTCOMES)
                tokens, seconds, cpu = (sum(row[key] for row in rows) for key in ("tokens", "seconds", "cpu_seconds"))
                cells = [
                    arm,
                    f"{half or 'all'} ({len(rows)})",
                    *counts,
                    f"{tokens:,}",
                    f"{seconds / 60:.1f}",
                    f"{cpu:,}",
                ]
                lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("arms", nargs="*", metavar="ARM", help="plain, makegood, or both")
    parser.add_argument("--half", choices=["tuning", "reporting"])
    parser.add_argument("--only", nargs="+", choices=list(BRIEFS), metavar="BRIEF")
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the projects")
    options = parser.parse_args()
    if unknown := set(options.arms) - {"plain", "makegood"}:
        parser.error(f"{unknown.pop()} is not an arm")
    names = [name for name in options.only or BRIEFS if options.half in (None, BRIEFS[name]["half"])]
    with tempfile.TemporaryDirectory() as scratch:
        for arm, name in ((arm, name) for arm in options.arms for name in names):
            model = local.prepare(ModelSettings(default=options.model)).default
            result = measure(arm, name, model, (options.keep or Path(scratch)).absolute() / arm / name)
            print(f"{arm} {name}: {result['outcome']} in {result['seconds']} s", file=sys.stderr)
            with options.log.open("a", encoding="utf-8") as log:
                log.write(json.dumps(result) + "\n")
    print(table([json.loads(line) for line in options.log.read_text(encoding="utf-8").splitlines()]))


if __name__ == "__main__":
    main()
