"""Requires consent for risky settings in a `makegood.toml` that git tracks, since it came with the repository."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.job_kinds import MODEL_ROLES
from makegood.core.settings import Settings, is_agent
from makegood.core.text import one_line, printable
from makegood.core.value import Value
from makegood.git.disk import put
from makegood.git.tracking import tracked
from makegood.runtime.user_files import expanded
from makegood.sandbox.backends import is_automatic

SETTINGS_FILE = "makegood.toml"
# A setting that is not named here or below needs consent, so a newly added one is safe by default.
_HARMLESS = re.compile(
    r"run\.mode|models\.(output_tokens|dialect|\w*effort)|sandbox\.browser|database\.own_jobs|bounds\.\w+"
    r"|project\.(setup|services|test|slow_seconds|env\..+)"  # these act only inside the sandbox
)
_CAPS = re.compile(r"bounds\.(usd|tokens|change_mb|change_files)|sandbox\.(memory_mb|disk_mb|cache_mb|processes)")
_MODELS = {f"models.{name}" for name in ("default", "fallback", "stronger", *MODEL_ROLES)}
_EFFECTS = {
    "sandbox.kind": "lets code reach this machine",
    "models.base_url": "sends your code, and any key, to that server",
    "models.servers": "sends your code, and any key that it names, to that server",
    "models.headers": "sends that header, and any variable that it names, to the model's server",
    "models.window": "sets how much memory Ollama takes",
    "models.price": "changes how spending is counted",
    "database.url": "keeps the ledger there, and takes jobs from there",
    "project.mounts": "shows those paths to agents",
    "project.skip_filters": "commits files without those git filters",
}


class RiskySetting(Value):
    setting: str
    value: str  # with no password
    effect: str

    def __str__(self) -> str:
        return printable(f"{self.setting} = {one_line(self.value, 500)} ({self.effect})")


class NeedsConsent(UsageError):
    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        self.folder, self.settings = folder, settings
        listed = "".join(f"\n  {each}" for each in widenings(settings))
        super().__init__(
            f"{folder / SETTINGS_FILE} came with the repository, and asks for more than makegood does by itself:"
            f"{listed}\nNothing was started. To allow that: makegood trust --dir {shlex.quote(str(folder))}\n"
            "Or give each another value with --set."
        )


def widenings(settings: Mapping[str, object]) -> list[RiskySetting]:
    """The settings that need consent. `settings` is keyed by full name."""
    return [
        RiskySetting(
            setting=name, value=re.sub(r"(?<=://)[^/]*@|(?<=password=)[^&]*", "…", _shown(value)), effect=effect
        )
        for name, value in settings.items()
        if (effect := _effect_of(name, value))
    ]


def require_consent(folder: Path, settings: Mapping[str, object], in_force: Collection[str]) -> None:
    """`settings` are the file's. `in_force` names those that no flag or stored run overrides."""
    if any(each.setting in in_force for each in widenings(settings)) and is_tracked(folder):
        record = _record_of(folder)
        if not (record.is_file() and record.read_text() == digest_of(settings)):
            raise NeedsConsent(folder, settings)


def is_tracked(folder: Path) -> bool:
    real = Path(os.path.realpath(folder / SETTINGS_FILE))
    return bool(tracked(folder, SETTINGS_FILE) or tracked(real.parent, real.name))


def give_consent(folder: Path, settings: Mapping[str, object]) -> None:
    try:
        put(_record_of(folder), digest_of(settings).encode(), private=True)
    except OSError as error:
        sentence = f"Your consent cannot be kept in {_record_of(folder).parent}: {error.strerror}."
        raise UsageError(f"{sentence} XDG_STATE_HOME sets another place.") from error


def withdraw_consent(folder: Path) -> None:
    _record_of(folder).unlink(missing_ok=True)


def _effect_of(name: str, value: object) -> str | None:
    section, _, key = name.partition(".")
    if _CAPS.fullmatch(name):
        usual = getattr(getattr(Settings(), section), "token_cap" if key == "tokens" else key)
        return f"raises the limit from {usual:,}" if isinstance(value, int | float) and value > usual else None
    if value in (None, []) or _HARMLESS.fullmatch(name) or (name == "sandbox.kind" and is_automatic(str(value))):
        return None
    if name in _MODELS:
        if is_agent(str(value)):
            return "runs that program, and shows its files to agents"
        return "downloads or opens that model" if re.match(r"(?i)local\s*:", str(value)) else None
    return _EFFECTS.get(".".join(name.split(".")[:2]), "is not known to be harmless")


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest_of(settings: Mapping[str, object]) -> str:
    wide = {each.setting: settings[each.setting] for each in widenings(settings)}
    return hashlib.sha256(json.dumps(wide, sort_keys=True).encode()).hexdigest()


def _record_of(folder: Path) -> Path:
    named = Path(os.environ.get("XDG_STATE_HOME", ""))
    home = named if named.is_absolute() else expanded("~/.local/state")  # a relative one would lie in the project
    return home / "makegood" / "trusted" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()
