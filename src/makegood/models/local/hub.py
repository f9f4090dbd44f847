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
from makegood.models.local.catalog import SAFETENSORS_INDEX, listing_of

_QUANTIZATIONS = ("q4_k_m", "q8_0")  # in order of preference
_SHARD = re.compile(r"-\d+-of-\d+\.gguf$")
_CONVERTED = {("llama", 49_152), ("smollm3", 128_256)}  # by architecture and vocabulary: SmolLM2 and SmolLM3
_ANSWER_SECONDS = 20


class Refused(Exception):
    """This model cannot be obtained from the hub, though another may be."""


class Unreachable(Refused):
    """The hub does not answer at all."""


@dataclass(frozen=True)
class Offer:
    repo: str
    files: tuple[str, ...]  # of weights
    size: int

    @property
    def needs_converting(self) -> bool:
        return self.files[0].endswith(".safetensors")


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "makegood" / "models"


def cached(repo: str) -> Path:
    """The model's path in the cache. The file exists only once it is complete."""
    return cache() / f"{repo.lower().replace('/', '--')}.gguf"


def offer_of(repo: str) -> Offer:
    with _asking():
        from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

        listing = listing_of(repo)
        is_whole = listing and listing.file != SAFETENSORS_INDEX
        files = [listing.file] if listing and is_whole else _best(HfApi(_endpoint()).list_repo_files(repo))
        urls = (hf_hub_url(repo, file, endpoint=_endpoint()) for file in files)
        size = sum(get_hf_file_metadata(url, timeout=_ANSWER_SECONDS).size or 0 for url in urls)
    return Offer(repo, tuple(files), size)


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
        if offer.needs_converting:
            whole = _converted(offer, partial, lock.fileno())
        else:
            whole = _download(offer, partial, offer.files[0])
        whole.replace(target)
        shutil.rmtree(partial)


def _best(files: list[str]) -> list[str]:
    whole = [file for file in files if file.endswith(".gguf") and not _SHARD.search(file) and "mmproj" not in file]
    preferred = [file for quantization in _QUANTIZATIONS for file in whole if quantization in file.lower()]
    tensors = [file for file in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", file)]
    if not (whole or tensors):
        raise Refused("it has no model in a single GGUF file")
    return [*preferred, *whole][:1] or tensors


def _require_room(offer: Offer, partial: Path) -> None:
    needed = offer.size * (1.55 if offer.needs_converting else 1)
    needed -= sum(file.stat().st_size for file in partial.rglob("*") if file.is_file())
    if (free := shutil.disk_usage(cache()).free) < needed:
        raise UsageError(
            f"{offer.repo} needs {needed / 1e9:.1f} GB in {cache()}, which has {free / 1e9:.1f} GB free. "
            "Free some space, or set XDG_CACHE_HOME to a folder on another disk."
        )


def _download(offer: Offer, folder: Path, file: str) -> Path:
    with _asking():
        from huggingface_hub import hf_hub_download

        from makegood.models.local.progress import Bar, NoBar

        bar = Bar if file in offer.files else NoBar
        return Path(hf_hub_download(offer.repo, file, local_dir=folder, endpoint=_endpoint(), tqdm_class=bar))


def _converted(offer: Offer, folder: Path, lock: int) -> Path:
    described = json.loads(_download(offer, folder, "config.json").read_bytes())
    if (described.get("model_type"), described.get("vocab_size")) not in _CONVERTED:
        shutil.rmtree(folder)
        raise Refused("it has no GGUF file, and only SmolLM2 and SmolLM3 models are converted")
    if "chat_template" not in json.loads(_download(offer, folder, "tokenizer_config.json").read_bytes()):
        _download(offer, folder, "chat_template.jinja")
    for file in ("tokenizer.json", *offer.files):
        _download(offer, folder, file)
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
