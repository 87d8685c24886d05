"""Every call of both clients, against the real stack."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from onceword import Ok, schemas
from support import guide
from support.stack import CHECKOUT, HOST, new_address, value_of, wait_for


def test_mails_a_secret_once_for_a_key_and_reports_it_used(connect, stack):
    client, address = connect(), new_address()
    link = f"https://{HOST}/in?token=a%2Fb&next=1"
    request = schemas.MessageRequest(kind="sign_in", to=address, code="WXYZ-BCDF", link=link, expires_in=300)
    queued = value_of(client.send_message(request, idempotency_key=address))
    assert client.send_message(request, idempotency_key=address) == Ok(queued, replayed=True)
    assert value_of(client.send_message(replace(request, idempotency_key=address))) == queued
    mail = stack.next_mail(address)
    assert (mail.code, mail.link) == ("WXYZ-BCDF", link)

    value_of(client.report_used(schemas.UsedRequest(message_id=queued.message_id)))
    report = value_of(client.get_message(queued.message_id))
    assert report.used_at >= report.created_at
    assert len(value_of(client.search_messages(schemas.SearchRequest(email=address))).messages) == 1
    explanation = value_of(client.explain(schemas.ExplainRequest(subject=address)))
    assert explanation.messages[0].message_id == queued.message_id


def test_gives_a_refusal_as_its_problem(connect):
    problem = connect().send_message(schemas.MessageRequest(kind="newsletter", to=new_address())).problem
    assert (problem.status, problem.code, problem.retryable) == (422, "UNKNOWN_KIND", False)
    assert connect().get_message("../events").problem.status == 404


def test_walks_a_signup(connect, stack):
    client, address = connect(), new_address()
    start = schemas.StartRequest(email=address, purpose="confirm_email", reference="user-1")
    session = client.session(value_of(client.start(start)).session_token)
    stack.next_mail(address)
    wait_for("a resend to be allowed", lambda: value_of(session.status()).retry_after_seconds == 0)
    value_of(session.resend())
    proof = value_of(session.confirm(stack.next_mail(address).code)).proof
    assert value_of(client.redeem_proof(proof, purpose="confirm_email", reference="user-1")).email == address

    other = client.session(value_of(client.start(schemas.StartRequest(email=new_address()))).session_token)
    assert other.cancel() == Ok(None)
    assert other.status().problem.code == "SESSION_INVALID"


def test_walks_a_reset_with_an_issued_link(connect, stack):
    client, address = connect(), new_address()
    value_of(client.issue_reset_link(schemas.LinkRequest(user_id=address, to=address)))
    (token,) = parse_qs(urlsplit(stack.next_mail(address).link).query)["token"]
    assert value_of(client.inspect_reset_link(token)).user_id == address
    assert value_of(client.redeem_reset_link(token)).user_id == address
    assert client.revoke_reset_links(schemas.RevokeRequest(user_id=address)) == Ok(None)
    assert value_of(client.complete_reset(schemas.CompletionRequest(user_id=address, to=address))).message_id
    change = schemas.EmailChangeRequest(user_id=address, to=address, new_email=new_address())
    assert value_of(client.complete_email_change(change)).message_id


def test_sends_a_reset_command(connect, stack):
    address = new_address()
    command = schemas.ResetCommand(
        command_id=address.partition("@")[0],
        idempotency_key=address,
        template_version="onceword-2",
        from_="security@example.com",
        to=address,
        reset_url=f"https://{HOST}/reset?token=mine",
        expires_at=datetime.now(UTC) + timedelta(minutes=30),
    )
    assert value_of(connect().send_reset_email(command)).command_id == command.command_id
    assert stack.next_mail(address).link == command.reset_url


def test_the_guide_mails_a_code(gateway, stack):
    module, address = guide.set_up("Python"), new_address()
    with module.onceword:
        assert module.mail_sign_in_code(address, "482913")
    assert stack.next_mail(address).code == "482913"


def test_the_readme_mails_a_code_without_importing_django(gateway, stack):
    package = CHECKOUT / "clients/python"
    example = (package / "README.md").read_text().split("```python\n")[1].split("```")[0]
    program = f"{example}\nimport sys; assert 'django' not in sys.modules"
    assert "queued as" in subprocess.check_output(
        [sys.executable, "-c", program], cwd=package / "src", text=True
    )
    assert stack.next_mail("ana@example.org").code == "482913"
