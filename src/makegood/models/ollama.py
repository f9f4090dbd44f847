"""Gives a model on Ollama a context window that holds a job.

Ollama's default is often 4,096 tokens, beyond which it drops the start of a prompt and says nothing. Its OpenAI API
cannot set the window. Its manual's way is a second name for the model, with the same weights and a larger `num_ctx`.
"""

import re
from typing import Any

from makegood.core.errors import Halt
from makegood.core.text import one_line
from makegood.models.description import SMALL_CONTEXT_TOKENS, Description, Pages, number_at, value_at
from makegood.models.errors import read_error
from makegood.models.faults import Fault

USUAL_WINDOW = 32_768


def describe(pages: Pages, chosen: int | None, load_seconds: float) -> Description | None:
    """None if the server is not Ollama. `chosen` is the operator's window. Raises Fault or Halt."""
    if not isinstance(value_at(pages.read("/api/ps"), "models"), list):
        return None
    shown = pages.read("/api/show", {"model": pages.route.model}, load_seconds)
    family = value_at(shown, "model_info", "general.architecture")
    most = number_at(shown, "model_info", f"{family}.context_length")
    has_tools = "tools" in (value_at(shown, "capabilities") or ["tools"])
    if not most or value_at(shown, "remote_host"):
        return Description(most, has_tools)  # the first call says what is wrong; a cloud model has its whole window
    # The compact dialect needs little, and a window costs memory.
    wanted = min(most, chosen or (USUAL_WINDOW if has_tools else SMALL_CONTEXT_TOKENS))
    model, window = pages.route.model, 0
    if not chosen:
        window = _loaded_window(pages, model, load_seconds)
    if window < wanted:
        model, window = _widened(pages, wanted, window, has_tools and not chosen, load_seconds)
    return Description(window, has_tools and window > SMALL_CONTEXT_TOKENS, model)


def _widened(pages: Pages, wanted: int, present: int, may_halve: bool, seconds: float) -> tuple[str, int]:
    """The model's second name and its window; or its own, if that is as good as can be had and holds a job."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", pages.route.model)[-70:].strip(".-")
    while True:
        name = f"makegood/{plain}:{wanted}"
        body = {"model": name, "from": pages.route.model, "parameters": {"num_ctx": wanted}, "stream": False}
        try:
            _post(pages, "/api/create", body, seconds)
            return name, _loaded_window(pages, name, seconds) or wanted
        except Fault as fault:
            if fault.kind == "unreachable":
                raise
            if may_halve and "memory" in fault.words and wanted // 2 > max(present, SMALL_CONTEXT_TOKENS):
                wanted //= 2
            elif present > SMALL_CONTEXT_TOKENS or (present and wanted <= SMALL_CONTEXT_TOKENS):
                return pages.route.model, present
            else:
                has = f"has a context window of {present:,} tokens, too few for a job, and " if present else ""
                why = one_line(fault.detail, 200)
                raise Halt(
                    "provider_refused",
                    f"{pages.route.name} {has}could not be given a window of {wanted:,} ({why}). "
                    f"Start Ollama with OLLAMA_CONTEXT_LENGTH={USUAL_WINDOW}, or choose a size with models.window.",
                ) from None


def _loaded_window(pages: Pages, model: str, seconds: float) -> int:
    """Only a loaded model shows the server's default. 0 if this Ollama is too old to say."""
    _post(pages, "/api/generate", {"model": model, "stream": False}, seconds)
    names = (model.lower(), f"{model.lower()}:latest")
    loaded = value_at(pages.read("/api/ps"), "models") or ()
    own = (each for each in loaded if str(value_at(each, "name")).lower() in names)
    return number_at(next(own, None), "context_length") or 0


def _post(pages: Pages, path: str, body: dict[str, Any], seconds: float) -> None:
    answer = pages.read(path, body, seconds)
    if not isinstance(answer, dict) or "error" in answer:
        raise read_error(500, {}, str(value_at(answer, "error") or f"{path} gave no answer"))
