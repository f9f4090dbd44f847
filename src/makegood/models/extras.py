"""The optional extras. A clone installs the engine on first use; for the rest, the operator is shown the command."""

import importlib
import importlib.util
import json
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from makegood.core.errors import UsageError

_MODULES = ("xllamacpp", "gguf", "huggingface_hub")


def require_engine() -> None:
    # bin/bootstrap.py leaves this stamp, and does nothing if the pinned packages are installed already.
    bootstrap = Path(sys.prefix).parent / "bin" / "bootstrap.py"
    if Path(sys.prefix, "stamps", "clone").exists() and bootstrap.exists():
        subprocess.run([sys.executable, "-I", bootstrap, "local", "-c", ""], stdin=subprocess.DEVNULL, check=False)
        importlib.invalidate_caches()
    if not all(map(importlib.util.find_spec, _MODULES)):
        raise UsageError(
            f"A local model needs its engine, which is an extra. Install it:\n  {install_command('local')}\n"
            "Or put a key in ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY."
        )


def install_command(extra: str) -> str:
    """The command that installs the extra in this environment, from the source that makegood came from."""
    if shutil.which("uv") and not importlib.util.find_spec("pip"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *_requirement(extra)])
    return shlex.join([sys.executable, "-m", "pip", "install", *_requirement(extra)])


def _requirement(extra: str) -> list[str]:
    try:
        origin = json.loads(distribution("makegood").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        origin = {}
    if origin.get("dir_info", {}).get("editable"):
        return ["--editable", f"{unquote(urlsplit(origin['url']).path)}[{extra}]"]
    if vcs := origin.get("vcs_info"):
        return [f"makegood[{extra}] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    return [f"makegood[{extra}] @ {origin['url']}" if origin else f"makegood[{extra}]"]
