"""Every mail of allauth arrives in English and in German, and finishes its flow."""

import functools
import hashlib
import json
import re
import time
from pathlib import Path

import allauth
import pytest
from allauth.account.adapter import get_adapter
from allauth.core.context import request_context
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY, format_hotp_value, hotp_value
from cryptography.hazmat.primitives.asymmetric import ec
from django.test import override_settings
from django.urls import reverse
from django.utils import translation
from fido2 import webauthn
from fido2.cose import ES256

from onceword._allauth_mails import MAILS
from onceword.allauth import AccountAdapter
from support.person import IP, NEW_PASSWORD, PASSWORD
from support.sites import BY_CODE, allauth_site
from support.stack import HOST, new_address

NEW_PASSWORDS = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
TESTED = set()


def sends(*names, **settings):
    """Runs a test on a site with these settings. It must make allauth send exactly the named mails."""
    TESTED.update(names)

    def decorate(test):
        @functools.wraps(test)
        def run(**fixtures):
            sent, send_mail = set(), AccountAdapter.send_mail

            def note(adapter, prefix, *rest):
                sent.add(prefix.rpartition("/")[2])
                send_mail(adapter, prefix, *rest)

            with allauth_site(**settings), pytest.MonkeyPatch.context() as patch:
                patch.setattr(AccountAdapter, "send_mail", note)
                test(**fixtures)
            assert sent == set(names)

        return run

    return decorate


def test_every_mail_that_allauth_has_is_mapped_and_tested():
    package = Path(allauth.__file__).parent
    subjects = (file.as_posix().rpartition("/templates/")[2] for file in package.rglob("*_subject.txt"))
    sources = "".join(file.read_text() for file in package.rglob("*.py"))
    prefixes = {name.removesuffix("_subject.txt") for name in subjects}
    prefixes |= set(re.findall(r'"([\w/]+/email/\w+)"', sources))
    assert prefixes == set(MAILS)
    assert sorted(prefix.rpartition("/")[2] for prefix in prefixes) == sorted(TESTED)
    # No mail goes around the adapter.
    assert len(re.findall(r"core\.mail|core import mail|\.email_user\(", sources)) == 1


@sends("email_confirmation_signup", "account_already_exists")
def test_signup_by_link(person, gateway):
    person.submit("/accounts/signup/", email=person.address, password1=PASSWORD)
    person.submit(person.reads("verify_address", "3 days").link)
    assert person.user.emailaddress_set.get().verified
    assert person.used_kinds() == ["verify_address"]
    (sent,) = gateway.bodies("/v1/messages")
    assert (sent["client_ip"], sent["time_zone"]) == (IP, "Europe/Berlin")

    person.submit("/accounts/signup/", email=person.address, password1=PASSWORD)
    link = person.reads("account_exists", "already has an account").link
    assert link == f"https://{HOST}/accounts/password/reset/"


@sends("email_confirmation_signup", **BY_CODE)
def test_signup_by_code(person):
    page = person.submit("/accounts/signup/", email=person.address, password1=PASSWORD)
    person.submit(page, code=person.reads("verify_address", "15 minutes").code)
    assert person.is_signed_in
    assert person.used_kinds() == ["verify_address"]


@sends("password_reset_key", "password_reset")
def test_reset_by_link(person):
    person.has_account().is_verified().submit("/accounts/password/reset/", email=person.address)
    person.submit(person.get(person.reads("password_reset", "3 days").link).url, **NEW_PASSWORDS)
    assert person.user.check_password(NEW_PASSWORD)
    person.reads("password_changed", "was changed")
    assert person.used_kinds() == ["password_reset"]


@sends("password_reset_code", "password_reset", **BY_CODE)
def test_reset_by_code(person):
    page = person.has_account().is_verified().submit("/accounts/password/reset/", email=person.address)
    page = person.submit(page, code=person.reads("password_reset", "3 minutes").code)
    person.submit(page, **NEW_PASSWORDS)
    assert person.user.check_password(NEW_PASSWORD)
    person.reads("password_changed", "was changed")
    assert person.used_kinds() == ["password_reset"]


@sends("unknown_account")
def test_reset_with_no_account(person):
    person.submit("/accounts/password/reset/", email=person.address)
    assert person.reads("no_account", "no account has it").link == f"https://{HOST}/accounts/signup/"


@sends("login_code")
def test_sign_in_and_reauthentication_by_code(person):
    page = person.has_account().is_verified().submit("/accounts/login/code/", email=person.address)
    person.submit(page, code=person.reads("sign_in", "3 minutes").code)
    assert person.is_signed_in
    assert person.used_kinds() == ["sign_in"]

    page = person.submit(reverse("account_request_reauthentication_code"), recipient=person.address)
    person.submit(page, code=person.reads("confirm_action", "3 minutes").code)
    assert person.browser.session["account_authentication_methods"][-1]["reauthenticated"]
    assert person.used_kinds() == ["confirm_action", "sign_in"]


@sends("password_changed", "password_set")
def test_changing_and_setting_a_password(person):
    person.has_account().is_verified().signs_in()
    person.submit("/accounts/password/change/", oldpassword=PASSWORD, **NEW_PASSWORDS)
    assert "Ana" in person.reads("password_changed", "was changed").text

    user = person.user
    user.set_unusable_password()
    user.save()
    person.browser.force_login(user)
    person.submit("/accounts/password/set/", **NEW_PASSWORDS)
    person.reads("security_notice", "A password was set")


@sends("email_confirmation", "email_changed", "email_deleted")
def test_moving_to_another_address(person):
    old, new = person.address, new_address()
    person.has_account().is_verified().signs_in().submit("/accounts/email/", action_add="", email=new)
    person.submit(person.reads("verify_address", "3 days", to=new).link)
    person.submit("/accounts/email/", action_primary="", email=new)
    notice = person.reads("email_changed", "was changed")
    assert "@example.com" in notice.text
    assert new not in notice.text
    person.submit("/accounts/email/", action_remove="", email=old)
    person.reads("security_notice", "An email address was removed", to=new)


@sends("email_confirm")
def test_the_notice_that_allauth_ships_and_leaves_to_applications(person):
    page = person.has_account().is_verified().get("/accounts/login/")
    with request_context(page.wsgi_request), translation.override(person.language):
        get_adapter().send_notification_mail("account/email/email_confirm", person.user)
    person.reads("security_notice", "An email address was confirmed")


@sends("totp_activated", "recovery_codes_generated", "totp_deactivated")
def test_an_authenticator_app(person):
    person.has_account().is_verified().signs_in().reauthenticates().get("/accounts/2fa/totp/activate/")
    value = hotp_value(person.browser.session[SECRET_SESSION_KEY], int(time.time()) // 30)
    with override_settings(MFA_TOTP_TOLERANCE=2):
        person.submit("/accounts/2fa/totp/activate/", code=format_hotp_value(value))
    person.reads("security_notice", "two-step verification was added")
    person.submit("/accounts/2fa/recovery-codes/generate/")
    person.reads("security_notice", "New recovery codes")
    person.submit("/accounts/2fa/totp/deactivate/")
    person.reads("security_notice", "two-step verification was removed")


def new_credential(challenge):
    """What a browser and a security key answer to a registration."""
    key = ES256.from_cryptography_key(ec.generate_private_key(ec.SECP256R1()).public_key())
    credential = webauthn.AttestedCredentialData.create(bytes(16), b"the key's id", key)
    flags = webauthn.AuthenticatorData.FLAG.UP | webauthn.AuthenticatorData.FLAG.AT
    data = webauthn.AuthenticatorData.create(hashlib.sha256(HOST.encode()).digest(), flags, 0, credential)
    response = webauthn.AuthenticatorAttestationResponse(
        client_data=webauthn.CollectedClientData.create("webauthn.create", challenge, f"https://{HOST}"),
        attestation_object=webauthn.AttestationObject.create("none", data, {}),
    )
    return json.dumps(dict(webauthn.RegistrationResponse(raw_id=credential.credential_id, response=response)))


@sends("webauthn_added", "webauthn_removed")
def test_a_security_key(person):
    page = person.has_account().is_verified().signs_in().reauthenticates().get("/accounts/2fa/webauthn/add/")
    challenge = page.context["js_data"]["creation_options"]["publicKey"]["challenge"]
    person.submit("/accounts/2fa/webauthn/add/", credential=new_credential(challenge))
    person.reads("security_notice", "security key was added")
    person.submit(
        reverse("mfa_remove_webauthn", args=[person.user.authenticator_set.get(type="webauthn").pk])
    )
    person.reads("security_notice", "security key was removed")


@sends("account_connected", "account_disconnected")
def test_a_social_account(person):
    person.has_account().is_verified().signs_in()
    person.submit(person.submit("/accounts/dummy/login/", process="connect"), id=person.user.pk)
    person.reads("security_notice", "was linked")
    person.submit("/accounts/3rdparty/", account=person.user.socialaccount_set.get().pk)
    person.reads("security_notice", "was unlinked")
