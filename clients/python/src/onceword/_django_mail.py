"""What the two Django adapters share: making a request, sending it, and logging a failure."""

import ipaddress
import logging
import math
import os
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation

from ._client import Onceword
from ._outcome import Ok, Outcome, Refused, Unreachable
from .schemas import MessageQueued, MessageRequest, UsedRequest

# Not under "django": in production, Django's default logging prints nothing of that.
logger = logging.getLogger("onceword")

MAX_LIFETIME_SECONDS = 30 * 24 * 60 * 60
MAX_NAME_CHARS = 100
INSIDE_NETWORKS = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
]
# A person waits for the page meanwhile.
TIMEOUT_SECONDS = 2
MAX_WAIT_SECONDS = 1


def message(
    kind: str,
    to: str,
    *,
    user: object,
    client_ip: str | None,
    code: str | None = None,
    link: str | None = None,
    lifetime: float | None = None,
    variables: dict[str, str | None] | None = None,
    is_username_chosen: bool = True,
) -> MessageRequest:
    """A request in the active language and time zone, which are those that Django's own mail would have."""
    # Onceword refuses a longer lifetime, so such a mail states none.
    expires_in = math.ceil(lifetime) if lifetime is not None and lifetime <= MAX_LIFETIME_SECONDS else None
    return MessageRequest(
        kind=kind,
        to=to,
        code=code,
        link=link,
        expires_in=expires_in,
        locale=translation.get_language(),
        time_zone=timezone.get_current_timezone_name(),
        client_ip=_outside_ip(client_ip),
        variables={"name": _name(user, is_username_chosen), **(variables or {})},
    )


def send(request: MessageRequest) -> Outcome[MessageQueued]:
    """Logs any failure, and raises none.

    The idempotency key is random, and the same for each try. A digest would not do: Django makes the same
    token twice within a second, and two equal notices tell of two changes.
    """
    client = _client(attempts=3)
    outcome = client if isinstance(client, Unreachable) else client.send_message(request)
    if not isinstance(outcome, Ok):
        is_limited = isinstance(outcome, Refused) and outcome.problem.status == 429
        level = logging.WARNING if is_limited else logging.ERROR
        logger.log(level, "Onceword did not take a %s mail: %s", request.kind, _cause(outcome))
    return outcome


def report_used(kind: str, addresses: Iterable[str]) -> None:
    """The person has what they came for, so this is tried once and a failure is only a warning."""
    requests = [UsedRequest(kind=kind, to=address) for address in addresses if address]

    def report() -> None:
        client = _client(attempts=1)
        for request in requests:
            outcome = client if isinstance(client, Unreachable) else client.report_used(request)
            if not isinstance(outcome, Ok):
                logger.warning("Onceword was not told that a %s mail was used: %s", kind, _cause(outcome))
            if isinstance(outcome, Unreachable):
                return

    transaction.on_commit(report)


def _cause(outcome: Refused | Unreachable) -> str:
    if isinstance(outcome, Unreachable):
        return outcome.cause
    return f"{outcome.problem.code}: {outcome.problem.detail} (trace {outcome.problem.trace_id})"


def _client(attempts: int) -> Onceword | Unreachable:
    """A wrong setting is an outcome too: an exception would show for which addresses mail is sent."""
    try:
        return _shared_client(_setting("ONCEWORD_URL"), _setting("ONCEWORD_API_KEY"), attempts, os.getpid())
    except ValueError as error:
        return Unreachable(str(error))


def _setting(name: str) -> str | None:
    return getattr(settings, name, None) or os.environ.get(name)


@lru_cache(maxsize=8)
def _shared_client(url: str | None, api_key: str | None, attempts: int, _process: int) -> Onceword:
    """One for each process, because a forked worker must not use its parent's connections."""
    return Onceword(url, api_key, attempts=attempts, timeout=TIMEOUT_SECONDS, max_wait=MAX_WAIT_SECONDS)


def _name(user: object, is_username_chosen: bool) -> str | None:
    """Whatever a person typed, this is a name that Onceword takes, or none."""
    names = ["get_short_name", "get_username"] if is_username_chosen else ["get_short_name"]
    getters = (getattr(user, name, None) for name in names)
    typed = str(next(filter(None, (get() for get in getters if get)), ""))
    printable = "".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in typed)
    name = " ".join(printable.split())
    return name if 0 < len(name) <= MAX_NAME_CHARS else None


def _outside_ip(given: str | None) -> str | None:
    """An inside address is most likely a proxy's, and would make all people share one network's quota."""
    try:
        ip = ipaddress.ip_address((given or "").removeprefix("::ffff:"))
    except ValueError:
        return None
    is_inside = ip.is_loopback or ip.is_link_local or any(ip in network for network in INSIDE_NETWORKS)
    return None if is_inside else str(ip)
