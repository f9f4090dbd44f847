"""Finds a model on the Hugging Face hub, and downloads it into the cache as one GGUF file."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from makegood.core.errors import UsageError
from makegood.core.text import one_line
from makegood.models.local.catalog import SAFETENSORS, listing_of

_WITH_WEIGHTS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_QUANTIZATIONS = ("q4_k_m", "q8_0")  # in order of preference
_SHARD = re.compile(r"-\d+-of-\d+\.gguf$")
_SMOLLM_VOCABULARY = 49_152
_ANSWER_SECONDS = 20


class Refused(Exception):
    """This model cannot be obtained from the hub, though another may be."""


class Unreachable(Refused):
    """The hub does not answer at all."""


@dataclass(frozen=True)
class Offer:
    repo: str
    file: str
    size: int

    @property
    def needs_converting(self) -> bool:
        return self.file == SAFETENSORS


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "makegood" / "models"


def cached(repo: str) -> Path:
    """The model's path in the cache. The file exists only once it is complete."""
    return cache() / f"{repo.lower().replace('/', '--')}.gguf"


def offer_of(repo: str) -> Offer:
    with _asking():
        from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

        listing = listing_of(repo)
        file = listing.file if listing else _best(HfApi(_endpoint()).list_repo_files(repo))
        metadata = get_hf_file_metadata(hf_hub_url(repo, file, endpoint=_endpoint()), timeout=_ANSWER_SECONDS)
    return Offer(repo, file, metadata.size or 0)


def fetch(offer: Offer) -> None:
    target = cached(offer.repo)
    partial = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Another makegood is fetching it. Waiting for that.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            return
        _require_room(offer, partial)
        whole = _converted(offer, partial, lock.fileno()) if offer.needs_converting else _download(offer, partial)
        whole.replace(target)
        shutil.rmtree(partial)


def _best(files: list[str]) -> str:
    whole = [file for file in files if file.endswith(".gguf") and not _SHARD.search(file) and "mmproj" not in file]
    preferred = [file for quantization in _QUANTIZATIONS for file in whole if quantization in file.lower()]
    if not whole and SAFETENSORS not in files:
        raise Refused("it has no model in a single GGUF file")
    return [*preferred, *whole, SAFETENSORS][0]


def _require_room(offer: Offer, partial: Path) -> None:
    needed = offer.size * (1.55 if offer.needs_converting else 1)
    needed -= sum(file.stat().st_size for file in partial.rglob("*") if file.is_file())
    if (free := shutil.disk_usage(cache()).free) < needed:
        raise UsageError(
            f"{offer.repo} needs {needed / 1e9:.1f} GB in {cache()}, which has {free / 1e9:.1f} GB free. "
            "Free some space, or set XDG_CACHE_HOME to a folder on another disk."
        )


def _download(offer: Offer, folder: Path, file: str | None = None) -> Path:
    with _asking():
        from huggingface_hub import hf_hub_download

        from makegood.models.local.progress import Bar, NoBar

        bar = NoBar if file else Bar
        return Path(
            hf_hub_download(offer.repo, file or offer.file, local_dir=folder, endpoint=_endpoint(), tqdm_class=bar)
        )


def _converted(offer: Offer, folder: Path, lock: int) -> Path:
    config, *_ = [_download(offer, folder, file) for file in _WITH_WEIGHTS]
    described = json.loads(config.read_bytes())
    if (described.get("model_type"), described.get("vocab_size")) != ("llama", _SMOLLM_VOCABULARY):
        shutil.rmtree(folder)
        raise Refused("it has no GGUF file, and only SmolLM2 models are converted")
    _download(offer, folder)
    print("Converting it to GGUF, which takes up to a minute.", file=sys.stderr)
    target = folder / "converted.gguf"
    # The converter holds the lock too, so if this process is killed, the next start waits for it.
    ended = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("convert.py"), folder, target],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        pass_fds=[lock],
    )
    if ended.returncode:
        shutil.rmtree(folder)
        said = ended.stderr.strip().rpartition("\n")[2] or f"the converter ended with status {ended.returncode}"
        raise Refused(f"it could not be converted: {one_line(said)}")
    return target


def _endpoint() -> str:
    """The hub's address. HF_ENDPOINT is read here, since the library reads it only once, on import."""
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or "https://huggingface.co"


@contextmanager
def _asking() -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except (httpx2.HTTPError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        if (response := getattr(error, "response", None)) is not None:
            raise Refused(f"the hub answered {response.status_code}") from error
        raise Unreachable(f"the hub could not be reached ({one_line(str(error), 100)})") from error
    except errors.OfflineModeIsEnabled as error:
        raise Unreachable("HF_HUB_OFFLINE is set") from error
    except errors.HFValidationError as error:
        raise Refused("that is not the name of a repository, such as OWNER/NAME") from error
