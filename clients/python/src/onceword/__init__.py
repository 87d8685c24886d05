"""Onceword's client. The adapters are in `onceword.allauth` and `onceword.django`."""

from . import schemas
from ._client import AsyncOnceword, Onceword
from ._outcome import Ok, Outcome, Refused, Unreachable
from ._session import AsyncSession, Session
from ._webhook import WebhookError, verify_webhook

__all__ = [
    "AsyncOnceword",
    "AsyncSession",
    "Ok",
    "Onceword",
    "Outcome",
    "Refused",
    "Session",
    "Unreachable",
    "WebhookError",
    "schemas",
    "verify_webhook",
]
