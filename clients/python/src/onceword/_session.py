"""One signup, for a backend that holds the person's session token."""

from types import NoneType

import httpx2

from ._drivers import Asynchronous, Blocking, Operation
from ._outcome import Ok, Outcome, Refused
from ._transport import Call, Steps, Transport, key_or_random
from .schemas import Confirmed, ConfirmRequest, ResendRequest, Resent, SignupStatus

PATH = "/v1/signup/verification"
STATUS = Call("GET", PATH, SignupStatus)


class SessionCalls:
    _transport: Transport

    @Operation
    def status(self) -> Steps[Outcome[SignupStatus]]:
        """Reads the state of the signup and its mail."""
        return self._transport.send(STATUS)

    @Operation
    def confirm(self, code: str) -> Steps[Outcome[Confirmed]]:
        """Exchanges the code for a proof.

        A wrong code costs a guess each time it arrives, so after a lost answer this asks for the status.
        """
        call = Call("POST", f"{PATH}/confirm", Confirmed, ConfirmRequest(code=code), costs_each_time=True)
        outcome = yield from self._transport.send(call)
        if isinstance(outcome, Ok):
            return outcome
        if isinstance(outcome, Refused) and outcome.problem.code != "ALREADY_VERIFIED":
            return outcome
        current = yield from self._transport.send(STATUS)
        if not isinstance(current, Ok):
            return current
        signup = current.value
        if not signup.proof or not signup.proof_expires_at:
            return outcome
        proved = Confirmed(status=signup.status, proof=signup.proof, proof_expires_at=signup.proof_expires_at)
        return Ok(proved, replayed=True)

    @Operation
    def resend(
        self, request: ResendRequest | None = None, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[Resent]]:
        """Replaces the code, and mails the new one."""
        key = key_or_random(idempotency_key)
        return self._transport.send(Call("POST", f"{PATH}/resend", Resent, request, key))

    @Operation
    def cancel(self) -> Steps[Outcome[None]]:
        """Ends the session and its queued mail."""
        return self._transport.send(Call("DELETE", PATH, NoneType))


class Session(SessionCalls, Blocking):
    """Made by `Onceword.session`."""

    def __init__(self, transport: Transport, http: httpx2.Client) -> None:
        self._transport = transport
        self._http = http


class AsyncSession(SessionCalls, Asynchronous):
    """Made by `AsyncOnceword.session`."""

    def __init__(self, transport: Transport, http: httpx2.AsyncClient) -> None:
        self._transport = transport
        self._http = http
