"""For mypy alone: one definition of a call has the right type on both clients."""

from typing import assert_type

from onceword import AsyncOnceword, Onceword, Outcome
from onceword.schemas import Confirmed, MessageQueued, MessageRequest


async def calls(blocking: Onceword, awaited: AsyncOnceword, request: MessageRequest) -> None:
    assert_type(blocking.send_message(request, idempotency_key="key"), Outcome[MessageQueued])
    assert_type(await awaited.send_message(request), Outcome[MessageQueued])
    assert_type(await awaited.session("token").confirm("code"), Outcome[Confirmed])
    blocking.send_message("text")  # type: ignore[arg-type]
