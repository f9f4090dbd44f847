"""Resolves `local` in the settings to a model file on disk. The operator is told before anything is downloaded."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.job_kinds import MODEL_ROLES
from makegood.core.settings import ModelSettings
from makegood.models.extras import require_engine
from makegood.models.local import catalog, hub
from makegood.models.local.catalog import LOCAL, is_local, listing_of, target_of

_CHOICES = """\
  - With a key: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, and run this again.
  - With an assistant that you already use as the model: add --model relay
  - To watch a recorded run, with no model at all: makegood demo"""


def prepare(models: ModelSettings, *, unasked_for_large_brief: bool = False) -> ModelSettings:
    """The same settings, with each local model on disk and named exactly, so that a resume finds the same one."""
    names = [name for name in models.roster() if is_local(name, models)]
    if not names:
        return models
    require_engine()
    try:
        exact = {name: f"{LOCAL}:{_provide(target_of(name), unasked_for_large_brief)}" for name in names}
    except OSError as error:
        raise UsageError(
            f"The model could not be stored in {hub.cache()}: {error}. XDG_CACHE_HOME sets another place."
        ) from error
    fields = ("default", "fallback", "stronger", *MODEL_ROLES)
    return models.model_copy(update={f: exact[name] for f in fields if (name := getattr(models, f)) in exact})


def downloads_for(models: ModelSettings) -> list[str]:
    """What `prepare` would download, in a few sentences for each model. It asks the hub for no more than sizes."""
    missing = (target_of(name) for name in models.roster() if is_local(name, models) and not weights_of(name))
    return [_first_that_works(_repos(target), _described) for target in missing if not _is_path(target)]


def weights_of(name: str) -> Path | None:
    """The model's file, if this machine has it already."""
    target = target_of(name)
    paths = [_expanded(target)] if _is_path(target) else map(hub.cached, _repos(target))
    return next((path for path in paths if path.is_file()), None)


def _is_path(target: str) -> bool:
    return target.lower().endswith(".gguf") or target.startswith(("/", ".", "~"))


def _repos(target: str) -> list[str]:
    return [target] if target else [listing.repo for listing in catalog.fitting(catalog.memory_gb(), catalog.cores())]


def _provide(target: str, large_brief: bool) -> str:
    if _is_path(target):
        return str(_own_file(target))
    repos = _repos(target)
    consent = _offer_more if large_brief else lambda repo: None
    if repo := next((repo for repo in repos if hub.cached(repo).exists()), None):
        consent(repo)
        return repo

    def fetch(offer: hub.Offer) -> str:
        consent(offer.repo)
        _say(f"Downloading {_described(offer)}")
        hub.fetch(offer)
        return offer.repo

    return _first_that_works(repos, fetch)


def _expanded(target: str) -> Path:
    return Path(os.path.expanduser(target))  # noqa: PTH111 (pathlib's raises for a user that it does not know)


def _own_file(target: str) -> Path:
    path = _expanded(target).absolute()
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UsageError(f"{path} is not a GGUF file. Give one that is, or use --model local.")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Give a GGUF file, or use --model local.") from error
    return path


def _first_that_works(repos: list[str], use: Callable[[hub.Offer], str]) -> str:
    refusals = []
    for repo in repos:
        try:
            return use(hub.offer_of(repo))
        except hub.Refused as refusal:
            refusals.append(f"{repo} cannot be had: {refusal}.")
            if isinstance(refusal, hub.Unreachable) or repo == repos[-1]:
                break
            _say(f"{refusals.pop()} Trying the next model.")
    raise UsageError(
        f"{refusals[-1]} Try again, or choose another way:\n{_CHOICES}\n"
        "  - With a model file of your own: add --model local:PATH.gguf"
    )


def _described(offer: hub.Offer) -> str:
    size = f"{offer.size / 1e9:.1f} GB" if offer.size >= 1e9 else f"{offer.size / 1e6:.0f} MB"
    notice = f"{offer.repo} ({size}) from Hugging Face into {hub.cache()}. This is done once."
    if listing := listing_of(offer.repo):
        notice += f"\nIt suits {listing.suits}. A run may take {listing.pace}."
    return notice


def _offer_more(repo: str) -> None:
    listing = listing_of(repo)
    if not (listing and listing.is_small):
        return
    offer = (
        f"No key is set, and this brief is beyond the local model, {repo}, which suits {listing.suits}. "
        f"Better ways:\n{_CHOICES}"
    )
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(f"{offer}\n  - To try the local model all the same: add --model local")
    print(f"{offer}\nTry the local model all the same? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("Nothing was downloaded or started.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
