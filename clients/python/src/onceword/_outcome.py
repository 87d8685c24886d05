"""How a call ends."""

from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from .schemas import Problem

T = TypeVar("T")


@dataclass(frozen=True)
class Ok(Generic[T]):
    """`replayed` says that this is the answer to an earlier request with the same idempotency key."""

    value: T
    replayed: bool = False


@dataclass(frozen=True)
class Refused:
    """Onceword answered with a problem document."""

    problem: Problem


@dataclass(frozen=True)
class Unreachable:
    """No answer came from Onceword, so the request may or may not have taken effect."""

    # Text, because the HTTP library's exception holds the request.
    cause: str


Outcome: TypeAlias = Ok[T] | Refused | Unreachable
