"""What both clients repeat and what they do not, and that they keep secrets meanwhile."""

import logging
import socket
import traceback

import httpx2
import pytest

from onceword import Ok, Onceword, Refused, Unreachable, schemas
from support.network import LOSE_ANSWER, LOSE_REQUEST, problem
from support.stack import HOST, new_address, value_of


def sign_in():
    return schemas.MessageRequest(kind="sign_in", to=new_address(), code="482913")


def test_repeats_one_key_through_a_lost_answer_and_a_proxys_error(connect, gateway, backend):
    gateway.faults = [LOSE_ANSWER, httpx2.Response(502)]
    request = sign_in()
    assert connect().send_message(request).replayed
    assert len({seen.headers["Idempotency-Key"] for seen in gateway.requests}) == 1
    assert len(value_of(backend.search_messages(schemas.SearchRequest(email=request.to))).messages) == 1


@pytest.mark.parametrize(
    "fault",
    [
        LOSE_REQUEST,
        httpx2.Response(200, text="<html>Sign in to the network</html>"),
        httpx2.Response(200, json={"status": "another service"}),
        httpx2.Response(307, headers={"Location": "/v1/messages"}),
        httpx2.Response(500, json=[1], headers={"Content-Type": "application/problem+json"}),
    ],
)
def test_is_unreachable_after_three_tries_without_oncewords_answer(connect, gateway, fault):
    gateway.faults = [fault] * 3
    assert isinstance(connect().send_message(sign_in()), Unreachable)
    assert len(gateway.requests) == 3


def test_gives_up_on_a_server_that_never_answers(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        assert "Timeout" in client.send_message(sign_in()).cause


def test_pauses_for_a_short_retry_after_and_else_backs_off(gateway, monkeypatch):
    pauses = []
    monkeypatch.setattr("onceword._drivers.time.sleep", pauses.append)
    gateway.faults = [problem(503, "UNAVAILABLE", retryable=True, retry_after=4), LOSE_REQUEST]
    with Onceword(timeout=60) as client:
        value_of(client.send_message(sign_in()))
    assert pauses[0] == 4
    assert 0.4 <= pauses[1] <= 0.8


@pytest.mark.parametrize(
    "refusal",
    [problem(429, "SEND_LIMITED", retryable=True, retry_after=60), problem(500, "INTERNAL", retryable=False)],
)
def test_returns_a_long_wait_or_a_final_refusal_at_once(connect, gateway, refusal):
    gateway.faults = [refusal]
    assert isinstance(connect().send_message(sign_in()), Refused)


def test_does_not_repeat_a_challenge_token_that_may_be_used_up(connect, gateway):
    gateway.faults = [problem(503, "CHALLENGE_UNAVAILABLE", retryable=True)]
    request = schemas.StartRequest(email=new_address(), challenge_token="once")
    assert connect().start(request).problem.code == "CHALLENGE_UNAVAILABLE"


def test_spends_no_second_guess_after_a_lost_answer(connect, gateway, stack):
    client, address = connect(), new_address()
    session = client.session(value_of(client.start(schemas.StartRequest(email=address))).session_token)
    code = stack.next_mail(address).code
    guesses = value_of(session.status()).attempts_left
    gateway.faults = [LOSE_ANSWER]
    assert isinstance(session.confirm(str((int(code[0]) + 1) % 10) + code[1:]), Unreachable)
    assert value_of(session.status()).attempts_left == guesses - 1
    gateway.faults = [LOSE_ANSWER]
    assert value_of(client.redeem_proof(value_of(session.confirm(code)).proof)).email == address


def test_takes_a_field_and_a_name_that_a_newer_server_adds(connect, gateway):
    gateway.faults = [httpx2.Response(202, json={"status": "held", "message_id": "m", "more": 1})]
    assert connect().send_message(sign_in()) == Ok(schemas.MessageQueued(status="held", message_id="m"))


def test_no_repr_or_log_holds_a_secret_or_an_address(connect, gateway, stack, caplog):
    client, address = connect(), new_address()
    started = client.start(schemas.StartRequest(email=address))
    code = stack.next_mail(address).code
    caplog.set_level(logging.DEBUG)
    session = client.session(value_of(started).session_token)
    confirmed = session.confirm(code)
    link = f"https://{HOST}/in?token=hidden"
    request = schemas.MessageRequest(
        kind="sign_in", to=address, code=code, link=link, variables={"name": "Zoe"}
    )
    gateway.faults = [LOSE_ANSWER]
    shown = [
        started,
        confirmed,
        request,
        client.send_message(request),
        client.redeem_proof(confirmed.value.proof),
    ]
    shown += [vars(getattr(one, "target", one)) for one in (client, session)]

    assert "HTTP Request" in caplog.text
    secrets = [
        address,
        code,
        "hidden",
        "Zoe",
        stack.api_key,
        started.value.session_token,
        confirmed.value.proof,
    ]
    assert [secret for secret in secrets if secret in repr(shown) + caplog.text] == []


@pytest.mark.parametrize(
    ("url", "api_key", "cause"),
    [
        ("https://user:hidden@onceword.example.com", "key", "no user or query"),
        ("onceword.example.com", "key", "must be like https://"),
        ("https://onceword.example.com:hidden", "key", "invalid host or port"),
        ("https://onceword.example.com", "hidden\nkey", "the API key must be"),
        ("https://onceword.example.com", None, "ONCEWORD_API_KEY is not set"),
    ],
)
def test_names_a_wrong_setting_without_quoting_it(url, api_key, cause, monkeypatch):
    monkeypatch.delenv("ONCEWORD_API_KEY", raising=False)
    with pytest.raises(ValueError, match=cause) as raised:
        Onceword(url, api_key)
    assert "hidden" not in "".join(traceback.format_exception(raised.value))
