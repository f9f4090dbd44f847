"""Real weights, from the cache or from Hugging Face."""

import pytest

from makegood.core.settings import ModelSettings
from makegood.models import local
from makegood.models.local import hub

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def prepared(repo):
    """The model's name, once it is on this machine. The test is skipped if it cannot be had."""
    if not local.weights_of(f"local:{repo}"):
        try:
            hub.offer_of(repo)
        except hub.Refused as refusal:
            pytest.skip(f"{repo} cannot be had: {refusal}")
    return local.prepare(ModelSettings(default=f"local:{repo}")).default
