"""Makes every call to a model. A provider's SDK is imported when its first call is made."""

from makegood.models.asking import Answer, CallRecorder, NoTools, OutOfTime, Overflow, Source
from makegood.models.budget import Budget
from makegood.models.gateway import Gateway
from makegood.models.prices import estimate_usd, is_priced
from makegood.models.providers import check_model, default_model
from makegood.models.tokens import estimate_tokens

__all__ = [
    "Answer",
    "Budget",
    "CallRecorder",
    "Gateway",
    "NoTools",
    "OutOfTime",
    "Overflow",
    "Source",
    "check_model",
    "default_model",
    "estimate_tokens",
    "estimate_usd",
    "is_priced",
]
