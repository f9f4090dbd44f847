"""Lists the models that `local` chooses from, and measures this machine's memory and cores."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from makegood.core.settings import ModelSettings

LOCAL = "local"
SAFETENSORS = "model.safetensors"
SAFETENSORS_INDEX = "model.safetensors.index.json"  # for weights in several files
_SMALL_BRIEFS = "one Python function or one small command-line tool, with a few examples"


@dataclass(frozen=True)
class Listing:
    repo: str
    file: str
    memory_gb: float = 0
    cores: int = 1
    context_tokens: int = 16_384  # or the model's own, if that is less
    suits: str = ""
    pace: str = ""

    @property
    def is_small(self) -> bool:
        return self.suits == _SMALL_BRIEFS


# Best first. A small model is served with a small context, which makes it use the compact dialect.
LISTINGS = (
    Listing(
        "unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF",
        "Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf",
        memory_gb=30,
        cores=8,
        context_tokens=32_768,
        suits="a small program of a few files",
        pace="from some minutes to some hours",
    ),
    Listing(
        "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF",
        "qwen2.5-coder-7b-instruct-q4_k_m.gguf",
        memory_gb=14,
        cores=4,
        context_tokens=8192,
        suits=_SMALL_BRIEFS,
        pace="a few minutes",
    ),
    Listing(
        "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF",
        "qwen2.5-coder-1.5b-instruct-q8_0.gguf",
        memory_gb=3,
        context_tokens=8192,
        suits=_SMALL_BRIEFS,
        pace="1 to 10 minutes on 2 cores",
    ),
    Listing(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        SAFETENSORS,
        context_tokens=4096,
        suits=_SMALL_BRIEFS,
        pace="1 to 10 minutes on 2 cores",
    ),
    # It did no better than SmolLM2, for nearly twice the download.
    Listing(
        "HuggingFaceTB/SmolLM3-3B",
        SAFETENSORS_INDEX,
        memory_gb=6,
        context_tokens=4096,
        suits=_SMALL_BRIEFS,
        pace="1 to 10 minutes on 2 cores",
    ),
)


def is_local(name: str, settings: ModelSettings) -> bool:
    """With a base URL set, a bare `local` names that server's model, not one on this machine."""
    word, colon, _ = name.partition(":")
    return word.strip().lower() == LOCAL and bool(colon or not settings.base_url)


def target_of(name: str) -> str:
    """What follows `local:`, which is a repository, a path, or nothing."""
    return name.partition(":")[2].strip()


def listing_of(repo: str) -> Listing | None:
    return next((listing for listing in LISTINGS if listing.repo.casefold() == repo.casefold()), None)


def fitting(memory_gb: float, cores: int) -> list[Listing]:
    return [listing for listing in LISTINGS if listing.memory_gb <= memory_gb and listing.cores <= cores]


def memory_gb() -> float:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container's limit, unless it reads "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory / 2**30


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count
