"""Carries out the steps of a call, either blocking or asynchronously."""

import time
from collections.abc import Callable, Coroutine
from functools import update_wrapper
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

import anyio
import httpx2

from ._outcome import Unreachable
from ._transport import Steps

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    _http: httpx2.Client

    def _run(self, steps: Steps[T]) -> T:
        reply: httpx2.Response | Unreachable | None = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as end:
                return cast(T, end.value)
            if not isinstance(step, httpx2.Request):
                time.sleep(step)
                continue
            try:
                reply = self._http.send(step)
            except httpx2.RequestError as error:
                reply = _unreachable(error)


class Asynchronous:
    _http: httpx2.AsyncClient

    async def _run(self, steps: Steps[T]) -> T:
        reply: httpx2.Response | Unreachable | None = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as end:
                return cast(T, end.value)
            if not isinstance(step, httpx2.Request):
                await anyio.sleep(step)
                continue
            try:
                reply = await self._http.send(step)
            except httpx2.RequestError as error:
                reply = _unreachable(error)


def _unreachable(error: httpx2.RequestError) -> Unreachable:
    # Once bytes have crossed, an error's text may quote them.
    is_harmless = isinstance(error, httpx2.ConnectError)
    return Unreachable(f"{type(error).__name__}: {error}" if is_harmless else type(error).__name__)


class Operation(Generic[P, T]):
    """Turns a method that gives steps into one that gives their result, or on an asynchronous class a
    coroutine for it."""

    def __init__(self, method: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        def block(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return owner._run(method(owner, *args, **kwargs))

        async def wait(owner: Asynchronous, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await owner._run(method(owner, *args, **kwargs))

        self._block = update_wrapper(block, method)
        self._wait = update_wrapper(wait, method)

    @overload
    def __get__(self, owner: Blocking, kind: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, owner: Asynchronous, kind: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, owner: None, kind: type) -> Callable[..., Any]: ...
    def __get__(self, owner: object, kind: type) -> Callable[..., Any]:
        function = self._wait if issubclass(kind, Asynchronous) else self._block
        return function if owner is None else MethodType(function, owner)
