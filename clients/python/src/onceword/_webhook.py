"""Checks a post of an event, by the Standard Webhooks specification."""

import base64
import hmac
import re
import time
from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, TypeAlias

from . import _json
from .schemas import Event

TOLERANCE_SECONDS = 300

Code: TypeAlias = Literal["HEADER_MISSING", "TIMESTAMP_INVALID", "SIGNATURE_INVALID"]


class Headers(Protocol):
    """A dictionary, or the headers of any web framework."""

    def items(self) -> Iterable[tuple[str, str]]: ...


class WebhookError(Exception):
    """The post is not one that Onceword has just made. The message quotes nothing of it."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


def verify_webhook(body: bytes | str, headers: Headers, secrets: str | Sequence[str]) -> Event:
    """Gives the event of a post that one of the secrets has signed within 5 minutes of now.

    Raises a `WebhookError` for any other post, and a `TypeError` or `ValueError` for an unusable argument.

    :param body: The request's body as it came, not parsed.
    :param secrets: As in `events.webhook_secret`, or a list.
    """
    signers = _signers(secrets)
    # Anybody can cause the errors below, and error reports show a frame's variables.
    del secrets
    if not isinstance(body, bytes | bytearray | str):
        raise TypeError("the body must be the request's text or bytes, before any JSON parser has read it")
    content = body.encode(errors="replace") if isinstance(body, str) else bytes(body)
    event_id = _header(headers, "webhook-id")
    timestamp = _header(headers, "webhook-timestamp")
    signatures = re.split(rb",? +", _header(headers, "webhook-signature"))
    if not re.fullmatch(rb"\d{1,12}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        message = "webhook-timestamp is not within 5 minutes of now: the post is old, or a clock is wrong"
        raise WebhookError("TIMESTAMP_INVALID", message)
    if not any(_fits(signer, b".".join([event_id, timestamp, content]), signatures) for signer in signers):
        message = "no signature fits: the secret is wrong, or the body was changed"
        raise WebhookError("SIGNATURE_INVALID", message)
    return _json.decode(Event, content)


def _signers(secrets: str | Sequence[str]) -> list[hmac.HMAC]:
    signers = []
    for text in re.findall(r"[^\s,]+", secrets if isinstance(secrets, str) else " ".join(secrets)):
        match = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]{2,})={0,2}", text)
        if not match or len(match[1]) % 4 == 1:
            raise ValueError("a webhook secret must be whsec_ and base64")
        signers.append(hmac.new(base64.b64decode(match[1] + "=="), digestmod="sha256"))
    if not signers:
        raise ValueError("no webhook secret was given")
    return signers


def _header(headers: Headers, name: str) -> bytes:
    text = " ".join(value for key, value in headers.items() if key.lower() == name).strip()
    if not text:
        raise WebhookError("HEADER_MISSING", f"the header {name} is missing")
    return text.encode(errors="replace")


def _fits(signer: hmac.HMAC, signed: bytes, signatures: list[bytes]) -> bool:
    signer.update(signed)
    expected = b"v1," + base64.b64encode(signer.digest())
    return any(hmac.compare_digest(expected, signature) for signature in signatures)
