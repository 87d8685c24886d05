"""A method for each route that takes an API key.

To repeat a call safely, as from a job queue, give the same `idempotency_key`. The default is a random one.
"""

from types import NoneType
from typing import TypeVar
from urllib.parse import quote

from . import schemas
from ._drivers import Operation
from ._feed import page_call
from ._outcome import Outcome
from ._transport import Call, Steps, Transport, key_or_random

T = TypeVar("T")


class Calls:
    _transport: Transport

    @Operation
    def send_message(
        self, request: schemas.MessageRequest, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.MessageQueued]]:
        """Mails a code, link or notice that the caller made."""
        key = key_or_random(idempotency_key or request.idempotency_key)
        return self._post("/v1/messages", schemas.MessageQueued, request, key)

    @Operation
    def report_used(self, request: schemas.UsedRequest) -> Steps[Outcome[schemas.UseRecorded]]:
        """Records that a mail's secret was used, and withdraws the mail if it still waits."""
        return self._post("/v1/messages/used", schemas.UseRecorded, request)

    @Operation
    def start(
        self, request: schemas.StartRequest, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.Started]]:
        """Starts a signup, and mails its code."""
        key = key_or_random(idempotency_key)
        has_token = bool(request.challenge_token)
        call = Call("POST", "/v1/signup", schemas.Started, request, key, has_single_use_token=has_token)
        return self._transport.send(call)

    @Operation
    def redeem_proof(
        self,
        proof: str,
        *,
        purpose: schemas.Purpose | None = None,
        reference: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[Outcome[schemas.ProofRedeemed]]:
        """Exchanges a proof for the address, once. Any but a signup's needs its start's two other values."""
        request = schemas.ProofRequest(proof=proof, purpose=purpose, reference=reference)
        key = key_or_random(idempotency_key)
        return self._post("/v1/signup/proofs/redeem", schemas.ProofRedeemed, request, key)

    @Operation
    def complete_email_change(
        self, request: schemas.EmailChangeRequest, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.CompletionAccepted]]:
        """Revokes the user's links, and tells the old address."""
        key = key_or_random(idempotency_key)
        return self._post("/v1/email-change/completions", schemas.CompletionAccepted, request, key)

    @Operation
    def send_reset_email(self, command: schemas.ResetCommand) -> Steps[Outcome[schemas.ResetQueued]]:
        """Mails a reset link that the application made."""
        return self._post("/v1/password-reset/emails", schemas.ResetQueued, command)

    @Operation
    def issue_reset_link(
        self, request: schemas.LinkRequest, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.LinkIssued]]:
        """Makes a reset link, and mails it."""
        key = key_or_random(idempotency_key)
        return self._post("/v1/password-reset/links", schemas.LinkIssued, request, key)

    @Operation
    def inspect_reset_link(self, token: str) -> Steps[Outcome[schemas.LinkInspected]]:
        """Checks a token without using it."""
        request = schemas.TokenRequest(token=token)
        return self._post("/v1/password-reset/links/inspect", schemas.LinkInspected, request)

    @Operation
    def redeem_reset_link(
        self, token: str, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.LinkRedeemed]]:
        """Uses a token, once."""
        request = schemas.TokenRequest(token=token)
        key = key_or_random(idempotency_key)
        return self._post("/v1/password-reset/links/redeem", schemas.LinkRedeemed, request, key)

    @Operation
    def revoke_reset_links(self, request: schemas.RevokeRequest) -> Steps[Outcome[None]]:
        """Revokes a user's link, and mails nothing."""
        return self._post("/v1/password-reset/links/revoke", NoneType, request)

    @Operation
    def complete_reset(
        self, request: schemas.CompletionRequest, *, idempotency_key: str | None = None
    ) -> Steps[Outcome[schemas.CompletionAccepted]]:
        """Revokes the user's links, and mails "your password was changed"."""
        key = key_or_random(idempotency_key)
        return self._post("/v1/password-reset/completions", schemas.CompletionAccepted, request, key)

    @Operation
    def get_message(self, message_id: str) -> Steps[Outcome[schemas.MessageReport]]:
        """Tells what happened to a mail."""
        path = f"/v1/messages/{quote(message_id, safe='')}"
        return self._transport.send(Call("GET", path, schemas.MessageReport))

    @Operation
    def search_messages(self, request: schemas.SearchRequest) -> Steps[Outcome[schemas.AddressReport]]:
        """Tells what happened to an address's mail."""
        return self._post("/v1/messages/search", schemas.AddressReport, request)

    @Operation
    def explain(self, request: schemas.ExplainRequest) -> Steps[Outcome[schemas.Explanation]]:
        """Says why a mail did not arrive, and what to do."""
        return self._post("/v1/messages/explain", schemas.Explanation, request)

    @Operation
    def events(
        self, *, after: str | None = None, limit: int | None = None
    ) -> Steps[Outcome[schemas.EventPage]]:
        """One page of the feed. `after` is the `next` of an earlier page."""
        return self._transport.send(page_call(after, limit))

    def _post(self, path: str, answer: type[T], body: object, key: str | None = None) -> Steps[Outcome[T]]:
        return self._transport.send(Call("POST", path, answer, body, key))
