"""django.contrib.auth, with no allauth."""

import re
from pathlib import Path

import pytest
from django.contrib import auth
from django.test import override_settings
from django.utils import timezone

from support.network import LOSE_ANSWER
from support.person import IP, NEW_PASSWORD
from support.sites import plain_site

RESET = "/accounts/password_reset/"
DONE = "/accounts/password_reset/done/"


@pytest.fixture(autouse=True, scope="module")
def site():
    with plain_site():
        yield


def test_the_reset_is_djangos_only_mail():
    sources = {file.name: file.read_text() for file in Path(auth.__file__).parent.rglob("*.py")}
    senders = {
        name for name, text in sources.items() if re.search(r"core\.mail|import mail|\.email_user\(", text)
    }
    # models.py defines `User.email_user`, which only applications call.
    assert senders == {"forms.py", "models.py"}
    assert len(re.findall(r"\bsend_mail\(|EmailM\w+\(", sources["forms.py"])) == 3


def test_the_link_resets_the_password(person, gateway):
    person.has_account()
    with timezone.override("Asia/Tokyo"):
        assert person.submit(RESET, email=person.address) == DONE
    mail = person.reads("password_reset", "3 days")
    assert "Ana" in mail.text
    (sent,) = gateway.bodies("/v1/messages")
    assert (sent["client_ip"], sent["time_zone"]) == (IP, "Asia/Tokyo")

    assert person.used_kinds() == []
    person.submit(person.get(mail.link).url, new_password1=NEW_PASSWORD, new_password2=NEW_PASSWORD)
    assert person.user.check_password(NEW_PASSWORD)
    assert person.used_kinds() == ["password_reset"]


@pytest.mark.parametrize(("seconds", "says"), [(7200, "2 hours"), (365 * 86400, "reset")])
def test_the_lifetime_is_that_of_the_settings_and_never_too_long(new_person, seconds, says):
    person = new_person().has_account()
    with override_settings(PASSWORD_RESET_TIMEOUT=seconds):
        person.submit(RESET, email=person.address)
    person.reads("password_reset", says)


@pytest.mark.parametrize(
    "name",
    ["Ana\r\nBcc: x\t\x7f\x85\u2028", "A" * 3000, " ", "{{ code }} <b>", "https://x.example", "\u202e安"],
)
def test_an_odd_name_does_not_stop_the_mail(new_person, name):
    person = new_person().has_account(first_name=name)
    person.submit(RESET, email=person.address)
    assert "/accounts/reset/" in person.reads("password_reset", "3 days").link


@pytest.mark.parametrize("peer", ["", "unix:/run/site.sock", "127.0.0.1", "10.1.2.3", "::ffff:172.18.0.1"])
def test_a_proxys_address_is_not_passed_as_the_clients(new_person, gateway, peer):
    person = new_person().has_account()
    person.browser.defaults["REMOTE_ADDR"] = peer
    person.submit(RESET, email=person.address)
    assert "client_ip" not in gateway.bodies("/v1/messages")[0]


@pytest.mark.parametrize(("active", "mailed"), [("pt-br", "pt-BR"), ("zh-hant", "zh-Hant"), ("tt", "en")])
def test_djangos_names_of_languages_are_understood(new_person, stack, active, mailed):
    person = new_person(active).has_account()
    person.submit(RESET, email=person.address)
    assert stack.next_mail(person.address).language == mailed


def test_a_retry_sends_nothing_more_and_a_second_request_does(new_person, gateway):
    person = new_person().has_account()
    gateway.faults = [LOSE_ANSWER]
    person.submit(RESET, email=person.address)
    assert len(person.reports()) == 1
    person.submit(RESET, email=person.address)
    assert len(person.reports()) == 2


def test_two_accounts_with_one_address_each_get_their_link(new_person):
    person = new_person().has_account()
    person.has_account(username=f"twin-{person.user.pk}")
    person.submit(RESET, email=person.address)
    assert len({person.reads("password_reset", "3 days").link for _ in range(2)}) == 2


def test_an_outage_is_an_error_in_the_log_and_does_not_change_the_page(new_person, gateway, caplog):
    person = new_person().has_account()
    gateway.is_away = True
    assert person.submit(RESET, email=person.address) == person.submit(RESET, email="no@example.com") == DONE
    assert len(gateway.requests) == 3
    (record,) = caplog.records
    assert (record.name, record.levelname, record.exc_info) == ("onceword", "ERROR", None)
    assert record.message.startswith("Onceword did not take a password_reset mail: Re")


def test_a_missing_setting_is_named_in_the_log_and_djangos_settings_count(
    new_person, stack, monkeypatch, caplog
):
    person = new_person().has_account()
    monkeypatch.delenv("ONCEWORD_API_KEY")
    assert person.submit(RESET, email=person.address) == DONE
    assert "ONCEWORD_API_KEY is not set" in caplog.text
    with override_settings(ONCEWORD_API_KEY=stack.new_key("send")):
        person.submit(RESET, email=person.address)
    person.reads("password_reset", "3 days")
