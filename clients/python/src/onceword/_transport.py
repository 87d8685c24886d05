"""Makes a call, and repeats it if it may succeed later.

Nothing here waits or uses a socket. A call is a generator that yields each request and each pause, and
`_drivers` carries those out. So the blocking client and the asynchronous one share every rule.
"""

import random
import re
import secrets
from collections.abc import Generator
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast

import httpx2

from . import _json
from ._outcome import Ok, Outcome, Refused, Unreachable
from .schemas import Problem

T = TypeVar("T")

Steps: TypeAlias = Generator[httpx2.Request | float, Any, T]
"""Yields a request, to be given its response or `Unreachable`, or else the seconds to pause for."""

FIRST_BACKOFF_SECONDS = 0.4


@dataclass(frozen=True)
class Call(Generic[T]):
    method: Literal["GET", "POST", "DELETE"]
    path: str
    answer: type[T]
    body: object = None
    key: str | None = field(default=None, repr=False)
    costs_each_time: bool = False
    """A repeat is not free, so a lost answer is not followed by another try."""
    has_single_use_token: bool = False
    """A refused try may have used up a token in the body, so a refusal is final."""


@dataclass(frozen=True)
class Transport:
    url: str
    bearer: str = field(repr=False)
    attempts: int
    max_wait: float

    def send(self, call: Call[T]) -> Steps[Outcome[T]]:
        request = self._request(call)
        attempt = 1
        while True:
            response = yield request
            outcome = response if isinstance(response, Unreachable) else _read(call.answer, response)
            retry_after = 0 if isinstance(response, Unreachable) else _retry_after(response)
            if not _may_repeat(call, outcome) or attempt >= self.attempts or retry_after > self.max_wait:
                return outcome
            backoff = min(FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), self.max_wait)
            yield max(retry_after, backoff * random.uniform(0.5, 1))
            attempt += 1

    def _request(self, call: Call[T]) -> httpx2.Request:
        content = None if call.body is None else _json.encode(call.body)
        request = httpx2.Request(call.method, self.url + call.path, content=content)
        request.headers["Authorization"] = f"Bearer {self.bearer}"
        if call.key:
            request.headers["Idempotency-Key"] = call.key
        if content:
            request.headers["Content-Type"] = "application/json"
        return request


def base_url(given: str) -> str:
    """The HTTP library logs every URL, so this one may hold no password."""
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", given.strip()):
        raise ValueError("Onceword's URL must be like https://onceword.example.com, with no user or query")
    try:
        return str(httpx2.URL(given.strip())).rstrip("/")
    except httpx2.InvalidURL:
        raise ValueError("Onceword's URL has an invalid host or port") from None


def header_value(name: str, given: str) -> str:
    """Checked here, because the HTTP library would quote a bad value in its error and its log."""
    if not re.fullmatch(r"[!-~]+", given.strip()):
        raise ValueError(f"{name} must be visible ASCII characters, and not empty")
    return given.strip()


def key_or_random(given: str | None) -> str:
    return secrets.token_hex(16) if given is None else header_value("an idempotency key", given)


def _may_repeat(call: Call[T], outcome: Outcome[T]) -> bool:
    if isinstance(outcome, Refused):
        return outcome.problem.retryable and not call.has_single_use_token
    return isinstance(outcome, Unreachable) and not call.costs_each_time


def _retry_after(response: httpx2.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0


def _read(answer: type[T], response: httpx2.Response) -> Outcome[T]:
    try:
        if answer is NoneType and response.status_code == 204:
            return Ok(cast(T, None))
        if answer is not NoneType and response.is_success:
            replayed = response.headers.get("Idempotent-Replayed") == "true"
            return Ok(_json.decode(answer, response.content), replayed)
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return Refused(_json.decode(Problem, response.content))
    except ValueError:
        pass
    return Unreachable(f"HTTP {response.status_code} from something other than Onceword, such as a proxy")
