"""Go's build cache. The shared one holds the standard library alone, and no project's code can write to it."""

import threading
from pathlib import Path

from makegood.execution.cache import Cache
from makegood.execution.environment import Additions, Environment
from makegood.sandbox import Command

_SECONDS = 600
_BUILD = """
wanted=$(go list -e -deps -test -f '{{if .Standard}}{{.ImportPath}}{{end}}' ./... | grep -x '[a-z][a-z0-9_./]*')
cd "$TMPDIR" && [ -n "$wanted" ] && go build $wanted
"""
_LINK_CACHE = """
export GOCACHE="$TMPDIR/go-cache"
cp -Rs "$1" "$GOCACHE" 2>/dev/null
rm -f "$GOCACHE/trim.txt"
shift
exec "$@"
"""


def with_build_cache(environment: Environment, cache: Cache, tree: Path, stop: threading.Event) -> Additions:
    """Compiles the standard packages that the tree imports into the cache. If that fails, commands are only slower."""
    sandbox = environment.sandbox
    if "go" not in sandbox.offers or not (tree / "go.mod").is_file():
        return Additions()
    folder = cache.folder("go", lambda _: None)
    env = {"GOCACHE": str(folder), "GOWORK": "off", "GOMODCACHE": environment.env.get("GOMODCACHE", "")}
    command = Command(["sh", "-c", _BUILD], tree, _SECONDS, env=env, readable=environment.readable, writable=(folder,))
    sandbox.run(command, stop)
    # Each command gets a writable cache of its own, full of links to this one.
    return Additions(readable=(folder,), wrapper=("sh", "-c", _LINK_CACHE, "sh", str(folder)))
