"""Points makegood at public repositories with no settings, and reports how much of each one's suite guards a run.

Each project's own instructions are run too, outside any sandbox, so use a machine that you can throw away.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from repositories import at_home, guarded

_HEAD = """\
| repository | pass at home | guard a run | the break | fully guarded | linters | ready in, s: first; later |
| --- | --- | --- | --- | --- | --- | --- |"""


def main():
    parser = argparse.ArgumentParser(prog="bin/bench repositories", description=__doc__)
    parser.add_argument("list", type=Path, help="a TOML file, such as benchmarks/repositories/first.toml")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the repositories whose names hold one of these")
    parser.add_argument("--log", type=Path, help="results are added to it, and its counts at home are used again")
    options = parser.parse_intermixed_args()
    try:
        listed = tomllib.loads(options.list.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"{options.list} cannot be read: {error}")
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    known = {result["commit"]: result["at_home"] for result in map(json.loads, lines)}
    results = []
    for name, entry in listed.items():
        if not options.names or any(part in name for part in options.names):
            print(f"measuring {name}", file=sys.stderr)
            results.append(result := _measure(name, entry, known.get(entry["commit"])))
            if options.log:
                with options.log.open("a") as log:
                    log.write(json.dumps(result) + "\n")
    print("\n".join([_HEAD, *map(_row, results)]))
    working = [result for result in results if result["at_home"]]
    print(f"\n{sum(map(_is_fully_guarded, working))} of the {len(working)} that work at home are fully guarded.\n")
    for result in results:
        for sentence in filter(None, (result["stop"], *result.get("gaps", ()))):
            print(f"- {result['name']}: {sentence}")


def _measure(name, entry, passed):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        if passed is None:
            passed = _passed_at_home(name, entry, _clone(name, entry["commit"], Path(folder, "home")))
        found = guarded.measure(_clone(name, entry["commit"], Path(folder, "project")), entry["break"])
    return {"name": name, "commit": entry["commit"], "at_home": passed, **found}


def _passed_at_home(name, entry, folder):
    """Counts the tests that pass, and makes sure that the break fails one."""
    edit, output = entry["break"], at_home.run(entry["tests"], folder)
    if not (passed := at_home.passed_in(output)):
        print(f"{name}: no test passed by its own instructions:\n{output[-2000:]}", file=sys.stderr)
        return 0
    if (text := (folder / edit["path"]).read_text()).count(edit["old"]) != 1:
        sys.exit(f"{name}: the break's `old` must occur once in {edit['path']}.")
    (folder / edit["path"]).write_text(text.replace(edit["old"], edit["new"]))
    if at_home.passed_in(at_home.run(entry["tests"], folder)) >= passed:
        sys.exit(f"{name}: the break fails no test at home.")
    return passed


def _clone(name, commit, folder):
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", f"https://github.com/{name}", folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", "-B", "bench", commit], cwd=folder, check=True)
    return folder


def _is_fully_guarded(result):
    return result["at_home"] <= result["guarding"] and result.get("refused", False)


def _row(result):
    verdict = "stopped" if result["stop"] else "refused" if result["refused"] else "**let through**"
    cells = [result["name"], f"{result['at_home']:,}", f"{result['guarding']:,}", verdict]
    cells += ["yes" if _is_fully_guarded(result) else "**no**", str(result.get("linters", ""))]
    return f"| {' | '.join(cells)} | {'; '.join(f'{each:.1f}' for each in result.get('ready_seconds', ()))} |"


main()
