"""The two clients."""

import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Self

import httpx2

from ._calls import Calls
from ._drivers import Asynchronous, Blocking
from ._feed import Follower
from ._outcome import Outcome
from ._session import AsyncSession, Session
from ._transport import Transport, base_url, header_value
from .schemas import EventPage


class Client(Calls):
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        attempts: int = 3,
        timeout: float = 10,
        max_wait: float = 5,
    ) -> None:
        """
        :param url: Where the API is. Default: the variable `ONCEWORD_URL`.
        :param api_key: Default: the variable `ONCEWORD_API_KEY`.
        :param attempts: Tries for each call, the first included.
        :param timeout: Seconds that a try may wait to connect, to write, and to read.
        :param max_wait: A longer `Retry-After` is not waited out: the call returns instead.
        """
        self._transport = Transport(
            base_url(url or _variable("ONCEWORD_URL")),
            header_value("the API key", api_key or _variable("ONCEWORD_API_KEY")),
            attempts,
            max_wait,
        )
        self._open(timeout)

    def _open(self, timeout: float) -> None:
        raise NotImplementedError

    def _session_transport(self, token: str) -> Transport:
        return replace(self._transport, bearer=header_value("a session token", token))


class Onceword(Client, Blocking):
    """The blocking client. Threads may share one."""

    def _open(self, timeout: float) -> None:
        # With a transport of its own, the library sends no secret through a proxy that `HTTP_PROXY` names.
        self._http = httpx2.Client(timeout=timeout, transport=httpx2.HTTPTransport())

    def session(self, token: str) -> Session:
        """The signup that has this `session_token`."""
        return Session(self._session_transport(token), self._http)

    def follow_events(
        self, *, after: str | None = None, limit: int | None = None, poll: float = 1
    ) -> Iterator[Outcome[EventPage]]:
        """The outcome of each page in turn, with a pause of `poll` seconds after an empty or failed one.

        Save `next` after handling a page, even an empty one, so that the saved cursor does not expire. A page
        that failed is asked for again, unless it was refused for good: that outcome is the last.
        """
        follower = Follower(self._transport, after, limit, poll)
        while not follower.has_ended:
            yield self._run(follower.next_page())

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncOnceword(Client, Asynchronous):
    """`Onceword`, with calls that are awaited. Use it on one event loop."""

    def _open(self, timeout: float) -> None:
        self._http = httpx2.AsyncClient(timeout=timeout, transport=httpx2.AsyncHTTPTransport())

    def session(self, token: str) -> AsyncSession:
        """The signup that has this `session_token`."""
        return AsyncSession(self._session_transport(token), self._http)

    async def follow_events(
        self, *, after: str | None = None, limit: int | None = None, poll: float = 1
    ) -> AsyncIterator[Outcome[EventPage]]:
        """As `Onceword.follow_events`."""
        follower = Follower(self._transport, after, limit, poll)
        while not follower.has_ended:
            yield await self._run(follower.next_page())

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise ValueError(f"{name} is not set")
    return os.environ[name]
