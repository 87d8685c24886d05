"""The feed, and the check of a webhook."""

import time

import pytest

from onceword import Ok, Unreachable, WebhookError, schemas, verify_webhook
from support.network import LOSE_REQUEST
from support.stack import new_address, value_of, wait_for


def send_notice(client):
    return value_of(client.send_message(schemas.MessageRequest(kind="password_changed", to=new_address())))


@pytest.fixture(scope="module")
def post(backend, receiver):
    """One that the real sender made."""
    message_id = send_notice(backend).message_id.encode()
    return wait_for("a webhook", lambda: [post for post in receiver.posts if message_id in post.body])[0]


def test_a_post_passes_with_either_secret_of_a_rotation(post, receiver):
    new, old = receiver.secrets
    unrelated = "whsec_" + "Q" * 32
    for secrets in (new, old.removeprefix("whsec_"), [unrelated, old], f"{unrelated}, {new}"):
        event = verify_webhook(post.body, post.headers, secrets)
        assert (event.type, event.data.kind) == ("message.accepted", "password_changed")
    shouted = {name.upper(): value for name, value in post.headers.items()}
    assert verify_webhook(post.body.decode(), shouted, new) == event


@pytest.mark.parametrize(
    ("header", "value", "code"),
    [
        ("webhook-id", "", "HEADER_MISSING"),
        ("webhook-id", "evt_other", "SIGNATURE_INVALID"),
        ("webhook-signature", "v1,ü\udc80", "SIGNATURE_INVALID"),
        ("webhook-timestamp", "1000000000", "TIMESTAMP_INVALID"),
        pytest.param("webhook-timestamp", "9" * 5000, "TIMESTAMP_INVALID", id="a huge time"),
    ],
)
def test_a_post_with_a_changed_header_is_refused(post, receiver, header, value, code):
    headers = {name.lower(): given for name, given in post.headers.items()} | {header: value}
    with pytest.raises(WebhookError) as raised:
        verify_webhook(post.body, headers, receiver.secrets)
    assert raised.value.code == code
    assert receiver.secrets[0] not in repr(raised.traceback[1].locals)


def test_a_changed_or_old_post_is_refused(post, receiver, monkeypatch):
    with pytest.raises(WebhookError, match="no signature fits"):
        verify_webhook(post.body + b" ", post.headers, receiver.secrets)
    monkeypatch.setattr(time, "time", lambda: int(post.headers["webhook-timestamp"]) + 301)
    with pytest.raises(WebhookError, match="not within 5 minutes"):
        verify_webhook(post.body, post.headers, receiver.secrets)


def test_a_parsed_body_or_an_unusable_secret_is_the_callers_mistake(post, receiver):
    with pytest.raises(TypeError, match="before any JSON parser"):
        verify_webhook(post.json, post.headers, receiver.secrets)
    for secrets in ("", [], "whsec_", "whsec_not!base64"):
        with pytest.raises(ValueError, match="webhook secret"):
            verify_webhook(post.body, post.headers, secrets)


def test_the_feed_is_followed_through_a_failure_with_no_gap_or_repeat(connect, gateway, backend):
    client = connect(attempts=1)
    message_id = send_notice(backend).message_id
    gateway.faults = [None, LOSE_REQUEST]
    outcomes, events = [], []
    pages = client.follow_events(limit=50, poll=0.05)

    def has_come():
        outcomes.append(next(pages))
        events.extend(outcomes[-1].value.events if isinstance(outcomes[-1], Ok) else [])
        return len(outcomes) > 2 and any(event.data.message_id == message_id for event in events)

    wait_for("the event", has_come)
    assert isinstance(outcomes[1], Unreachable)
    assert value_of(client.events(limit=len(events))).events == events


def test_following_ends_with_a_final_refusal(connect):
    (outcome,) = connect().follow_events(after="no cursor")
    assert outcome.problem.status == 400
