"""allauth's lifetimes and other callers, and what its pages say when a mail is not taken."""

import time

import pytest
from allauth.account.adapter import get_adapter
from allauth.account.models import EmailAddress
from allauth.core.context import request_context
from django.core import mail
from django.core.cache import cache
from django.test import RequestFactory

from onceword.allauth import MailNotSent
from support.network import problem
from support.person import NEW_PASSWORD, PASSWORD
from support.sites import BY_CODE, allauth_site, templates
from support.stack import HOST

LOGIN = "/accounts/login/"
RESET = "/accounts/password/reset/"
SIGN_IN = "/accounts/login/code/"
SIGNUP = "/accounts/signup/"
RESENDS = {"ACCOUNT_LOGIN_BY_CODE_SUPPORTS_RESEND": True, "ACCOUNT_EMAIL_VERIFICATION_SUPPORTS_RESEND": True}


@pytest.fixture
def pair(new_person):
    """One with an account, and one without."""
    return new_person().has_account().is_verified(), new_person()


def asks(person, page):
    return person.post(page, email=person.address, password1=PASSWORD)


def common_status(responses):
    """Fails if an onlooker could tell the responses apart."""
    (seen,) = {(one.status_code, one.get("Location"), one.content, *sorted(one.cookies)) for one in responses}
    return seen[0]


def errors(caplog):
    return [record for record in caplog.records if (record.name, record.levelname) == ("onceword", "ERROR")]


@pytest.mark.parametrize("page", [RESET, SIGN_IN, SIGNUP])
@pytest.mark.parametrize(
    ("settings", "status"), [({}, 503), (BY_CODE, 503), ({"ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS": False}, 302)]
)
def test_an_outage_looks_the_same_with_and_without_an_account(pair, gateway, caplog, page, settings, status):
    gateway.is_away = True
    with allauth_site(**settings):
        assert common_status(asks(person, page) for person in pair) == status
    assert len(gateway.requests) == 3 * len(errors(caplog)) > 0


@pytest.mark.parametrize("page", [SIGN_IN, SIGNUP])
def test_an_outage_does_not_show_whose_resend_is_pretended(pair, gateway, caplog, page):
    with allauth_site(**BY_CODE, **RESENDS):
        (code_page,) = {asks(person, page).url for person in pair}
        gateway.is_away = True
        assert common_status(person.post(code_page, action="resend") for person in pair) == 302
    assert len(errors(caplog)) == 1


@pytest.fixture
def stock_limits():
    cache.clear()
    return {"ACCOUNT_RATE_LIMITS": {}}


@pytest.mark.parametrize("settings", [{}, BY_CODE])
@pytest.mark.parametrize(("page", "kind"), [(SIGNUP, "account_exists"), (LOGIN, "verify_address")])
def test_an_outage_spends_no_cooldown(pair, gateway, stock_limits, settings, page, kind):
    person = pair[1]
    fields = {"email": person.address, "login": person.address, "password": PASSWORD, "password1": PASSWORD}
    with allauth_site(**settings, **stock_limits):
        gateway.is_away = True
        for _ in range(2):
            assert common_status(asks(one, SIGNUP) for one in pair) == 503
        gateway.is_away = False
        person.submit(page, **fields)
        # The mail that was taken does spend it.
        person.post(page, **fields)
    assert [report.kind for report in person.reports()] == [kind]


def test_the_cooldown_does_not_show_whose_resend_is_pretended(pair, gateway, stock_limits):
    with allauth_site(**BY_CODE, **RESENDS, **stock_limits):
        (code_page,) = {asks(person, SIGNUP).url for person in pair}
        cache.clear()
        gateway.is_away = True
        for _ in range(2):
            sent = len(gateway.requests)
            assert len({person.post(code_page, action="resend").status_code for person in pair}) == 1
    assert len(gateway.requests) == sent


def test_the_cooldown_does_not_show_a_quota(pair, gateway, stock_limits):
    with allauth_site(**BY_CODE, **stock_limits):
        gateway.faults = [problem(429, "SEND_LIMITED", retryable=False)]
        for status in (302, 429):
            assert [asks(person, SIGNUP).status_code for person in pair] == [status, status]
            for person in pair:
                person.browser.cookies.clear()


@pytest.mark.parametrize(("page", "kind"), [(SIGN_IN, "sign_in"), (SIGNUP, "verify_address")])
def test_a_resend_that_is_not_taken_leaves_the_last_code_alive(pair, gateway, page, kind):
    person = pair[page == SIGNUP]
    with allauth_site(**BY_CODE, **RESENDS):
        code_page = asks(person, page).url
        code = person.reads(kind, "minutes").code
        gateway.faults = [problem(429, "SEND_LIMITED", retryable=False)]
        person.submit(code_page, action="resend")
        person.submit(code_page, code=code)
    assert person.is_signed_in


def test_a_code_never_proves_another_address(new_person, gateway):
    person, other = new_person(), new_person()
    with allauth_site(**BY_CODE, ACCOUNT_EMAIL_VERIFICATION_SUPPORTS_CHANGE=True):
        code_page = asks(person, SIGNUP).url
        code = person.reads("verify_address", "minutes").code
        gateway.faults = [problem(429, "SEND_LIMITED", retryable=False)]
        person.submit(code_page, action="change", email=other.address)
        assert person.post(code_page, code=code).status_code == 200
    assert not person.is_signed_in


@pytest.mark.parametrize(("fields", "name"), [([], None), (["username*"], "chosen")])
def test_only_a_chosen_username_greets(new_person, gateway, fields, name):
    person = new_person()
    with allauth_site(ACCOUNT_SIGNUP_FIELDS=["email*", "password1*", *fields]):
        person.submit(SIGNUP, email=person.address, password1=PASSWORD, username="chosen")
    assert gateway.bodies("/v1/messages")[0].get("variables", {}).get("name") == name


def test_a_quota_does_not_show(pair, caplog):
    with allauth_site():
        for _ in range(8):
            assert common_status(asks(person, RESET) for person in pair) == 302
    assert "RESET_LIMITED" in caplog.text
    assert not errors(caplog)


def test_a_refusal_of_one_kind_shows_only_in_the_log(pair, caplog):
    with allauth_site(ALLOWED_HOSTS=["other.example.com"]):
        for person in pair:
            person.browser.defaults["HTTP_HOST"] = "other.example.com"
        assert common_status(asks(person, RESET) for person in pair) == 302
    assert "LINK_ORIGIN_NOT_ALLOWED" in errors(caplog)[0].message


def test_a_wrong_key_gives_the_sites_503_and_no_debug_page(pair, caplog):
    with allauth_site(DEBUG=True, ONCEWORD_API_KEY="wrong", TEMPLATES=templates({"503.html": "Later"})):
        response = asks(pair[0], RESET)
    assert (response.status_code, response.content) == (503, b"Later")
    assert "API_KEY_INVALID" in errors(caplog)[0].message
    assert not any(record.exc_info for record in caplog.records)
    assert pair[0].address not in caplog.text
    assert "/key/" not in caplog.text


def test_a_finished_change_stands_when_onceword_is_away(pair, gateway, caplog):
    person = pair[0]
    with allauth_site():
        asks(person, RESET)
        page = person.get(person.reads("password_reset", "3 days").link).url
        gateway.is_away = True
        person.submit(page, password1=NEW_PASSWORD, password2=NEW_PASSWORD)
    assert person.user.check_password(NEW_PASSWORD)
    assert "was not told that a password_reset mail was used" in caplog.text
    assert "password_changed" in errors(caplog)[0].message


@pytest.mark.parametrize(
    ("page", "settings", "seconds"),
    [
        (SIGNUP, {"ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS": 7}, 7 * 86400),
        (SIGNUP, {**BY_CODE, "ACCOUNT_EMAIL_VERIFICATION_BY_CODE_TIMEOUT": 600}, 600),
        (SIGNUP, {**BY_CODE, "ACCOUNT_LOGIN_TIMEOUT": 300}, 300),
        (RESET, {"PASSWORD_RESET_TIMEOUT": 3600}, 3600),
        (RESET, {**BY_CODE, "ACCOUNT_PASSWORD_RESET_BY_CODE_TIMEOUT": 1200}, 1200),
        (SIGN_IN, {"ACCOUNT_LOGIN_BY_CODE_TIMEOUT": 420}, 420),
    ],
)
def test_the_lifetime_is_that_of_the_settings(pair, gateway, page, settings, seconds):
    with allauth_site(**settings):
        asks(pair[page == SIGNUP], page)
    assert gateway.bodies("/v1/messages")[0]["expires_in"] == seconds


@pytest.mark.parametrize(
    ("page", "kind", "left"), [(SIGN_IN, "sign_in", 120), (SIGNUP, "verify_address", 840)]
)
def test_a_resent_code_has_only_the_time_that_is_left(pair, gateway, monkeypatch, page, kind, left):
    person, began = pair[page == SIGNUP], int(time.time())
    with allauth_site(**BY_CODE, **RESENDS):
        monkeypatch.setattr(time, "time", lambda: began)
        code_page = asks(person, page).url
        person.reads(kind, "minutes")
        monkeypatch.setattr(time, "time", lambda: began + 60)
        person.submit(code_page, action="resend")
        assert gateway.bodies("/v1/messages")[1]["expires_in"] == left
        person.submit(code_page, code=person.reads(kind, "minutes").code)
    assert person.is_signed_in


def test_a_headless_app_signs_in_by_code(pair):
    person = pair[0]

    def call(route, body, **headers):
        url = f"/_allauth/app/v1/auth/code/{route}"
        return person.browser.post(url, body, "application/json", headers=headers).json()

    with allauth_site():
        token = call("request", {"email": person.address})["meta"]["session_token"]
        answer = call("confirm", {"code": person.reads("sign_in", "3 minutes").code}, x_session_token=token)
    assert answer["meta"]["is_authenticated"]
    assert person.used_kinds() == ["sign_in"]


def test_a_job_sends_without_a_request_and_hears_of_any_failure(new_person, gateway):
    person = new_person().has_account()
    address = EmailAddress.objects.create(user=person.user, email=person.address)
    urls = {"account_confirm_email": f"https://{HOST}/accounts/confirm-email/{{key}}/"}
    with allauth_site(HEADLESS_FRONTEND_URLS=urls):
        address.send_confirmation()
        person.submit(person.reads("verify_address", "3 days").link)
        gateway.faults = [problem(429, "SEND_LIMITED", retryable=False)]
        with pytest.raises(MailNotSent, match="did not take the mail"):
            address.send_confirmation()


def test_an_applications_own_mail_keeps_its_path(pair, caplog):
    pages = {"shop/welcome_subject.txt": "Welcome", "shop/welcome_message.txt": "Hello"}
    with allauth_site(TEMPLATES=templates(pages)), request_context(RequestFactory().get("/")):
        get_adapter().send_mail("shop/welcome", pair[0].address, {})
    assert mail.outbox.pop().body == "Hello"
    assert "no kind for shop/welcome" in caplog.text
