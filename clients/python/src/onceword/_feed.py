"""Reads the feed of events."""

from dataclasses import dataclass
from urllib.parse import urlencode

from ._outcome import Ok, Outcome, Refused
from ._transport import Call, Steps, Transport
from .schemas import EventPage


def page_call(after: str | None, limit: int | None) -> Call[EventPage]:
    query = {name: value for name, value in [("after", after or None), ("limit", limit)] if value is not None}
    return Call("GET", f"/v1/events?{urlencode(query)}", EventPage)


@dataclass
class Follower:
    transport: Transport
    after: str | None
    limit: int | None
    poll: float
    has_ended: bool = False
    may_have_more: bool = True

    def next_page(self) -> Steps[Outcome[EventPage]]:
        if not self.may_have_more:
            yield self.poll
        outcome = yield from self.transport.send(page_call(self.after, self.limit))
        self.may_have_more = isinstance(outcome, Ok) and bool(outcome.value.events)
        if isinstance(outcome, Ok):
            self.after = outcome.value.next
        elif isinstance(outcome, Refused):
            self.has_ended = not outcome.problem.retryable and outcome.problem.status < 500
        return outcome
