"""The adapter for django-allauth. All of its mail, of every app, passes `send_mail`."""

import time
from collections.abc import Iterator
from typing import Any

from allauth.account import app_settings, signals
from allauth.account.adapter import DefaultAccountAdapter, get_adapter
from allauth.account.models import EmailAddress
from allauth.core import ratelimit
from allauth.core.exceptions import ImmediateHttpResponse
from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import PermissionDenied
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.template import TemplateDoesNotExist
from django.template.loader import render_to_string
from django.views.decorators.debug import sensitive_variables

from . import _django_mail
from ._allauth_mails import MAILS, Mail
from ._outcome import Ok, Refused, Unreachable

__all__ = ["AccountAdapter", "MailNotSent"]

SECONDS_PER_DAY = 24 * 60 * 60
EARLIER_CODES = "_onceword_earlier_codes"


class MailNotSent(ImmediateHttpResponse):
    """Onceword did not take a mail, and the log says why.

    allauth answers with `response`. So no debug page or error report shows its frames, which hold the secret.
    """

    def __init__(self, request: HttpRequest | None) -> None:
        try:
            page: str = render_to_string("503.html", request=request)
        except TemplateDoesNotExist:
            page = "<h1>Service Unavailable (503)</h1><p>The email could not be sent. Try again later.</p>"
        super().__init__(HttpResponse(page, status=503))
        self.args = ("Onceword did not take the mail; the logger `onceword` says why",)


class AccountAdapter(DefaultAccountAdapter):
    """Name this in `ACCOUNT_ADAPTER`, or derive your own adapter from it."""

    request: HttpRequest | None

    @sensitive_variables()
    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        mail = MAILS.get(template_prefix)
        if mail is None:
            _django_mail.logger.warning("Onceword has no kind for %s, so Django sends it", template_prefix)
            return super().send_mail(template_prefix, email, context)
        message = _django_mail.message(
            _code_kind(context.get("reauthentication")) if mail.kind == "sign_in" else mail.kind,
            email,
            user=context.get("user"),
            client_ip=self._client_ip(),
            code=context.get("code"),
            link=context.get(mail.link) if mail.link else None,
            lifetime=self._lifetime(mail, context.get("code")),
            variables={"change": mail.change, "new_email": context.get("to_email")},
            # allauth makes one up if the signup gave none.
            is_username_chosen=app_settings.SIGNUP_FIELDS.get("username", {}).get("required", False),
        )
        outcome = _django_mail.send(message)
        if isinstance(outcome, Ok):
            return None
        self._restore_code(email, context.get("code"))
        self._refund_cooldown(mail, email, outcome)
        if self._may_show(mail, outcome):
            raise MailNotSent(self.request)
        return None

    def generate_login_code(self) -> str:
        self._remember_codes()
        return super().generate_login_code()

    def generate_email_verification_code(self) -> str:
        self._remember_codes()
        return super().generate_email_verification_code()

    def send_notification_mail(
        self,
        template_prefix: str,
        user: AbstractBaseUser,
        context: dict[str, Any] | None = None,
        email: str | None = None,
    ) -> None:
        super().send_notification_mail(template_prefix, user, {"user": user, **(context or {})}, email)

    def confirm_email(self, request: HttpRequest, email_address: EmailAddress) -> bool:
        # The signal `email_confirmed` also comes when a sign-in code or a reset proves the address.
        is_confirmed = super().confirm_email(request, email_address)
        if is_confirmed:
            _django_mail.report_used("verify_address", [email_address.email])
        return is_confirmed

    def _remember_codes(self) -> None:
        # On the request, because allauth makes a new adapter for each call. A resend may generate twice.
        if self.request and not hasattr(self.request, EARLIER_CODES):
            vars(self.request)[EARLIER_CODES] = [(state, dict(state)) for state in self._awaited_codes()]

    @sensitive_variables()
    def _restore_code(self, email: str, unsent: str | None) -> None:
        """A resend replaces the code before it mails, which would leave the person with none that works."""
        for state, earlier in getattr(self.request, EARLIER_CODES, []):
            if unsent and state.get("code") == unsent and earlier.get("email") == email and "code" in earlier:
                state["code"] = earlier["code"]

    def _refund_cooldown(self, mail: Mail, email: str, failure: Refused | Unreachable) -> None:
        """Otherwise allauth skips the next try's mail, and says that it was sent."""
        if self.request is None or mail.kind not in ("verify_address", "account_exists"):
            return
        # A refund for one kind of mail, or for a real resend but not a pretended one, reveals an account.
        is_for_all = isinstance(failure, Unreachable) or _stops_all_mail(failure)
        if (is_for_all and not any(self._awaited_codes())) or not app_settings.PREVENT_ENUMERATION:
            ratelimit.clear(self.request, action="confirm_email", key=email.lower())

    def _client_ip(self) -> str | None:
        try:
            return self.get_client_ip(self.request) if self.request else None
        except PermissionDenied:
            return None

    def _lifetime(self, mail: Mail, code: str | None) -> float | None:
        if not code:
            return {
                "verify_address": app_settings.EMAIL_CONFIRMATION_EXPIRE_DAYS * SECONDS_PER_DAY,
                "password_reset": settings.PASSWORD_RESET_TIMEOUT,
            }.get(mail.kind)
        lifetime: float = {
            "verify_address": app_settings.EMAIL_VERIFICATION_BY_CODE_TIMEOUT,
            "password_reset": app_settings.PASSWORD_RESET_BY_CODE_TIMEOUT,
            "sign_in": app_settings.LOGIN_BY_CODE_TIMEOUT,
        }[mail.kind]
        if mail.kind != "password_reset" and self.request and not self.request.user.is_authenticated:
            # The code is a stage of a login, and ends with it.
            lifetime = min(lifetime, app_settings.LOGIN_TIMEOUT)
        # A resent code ends when the first one would have.
        began = [state["at"] for state in self._awaited_codes() if state.get("code") == code]
        return max(1, lifetime - (time.time() - began[0])) if began else lifetime

    def _may_show(self, mail: Mail, failure: Refused | Unreachable) -> bool:
        """A page may show a failure only if it would also fail for an address in the opposite case."""
        if self.request is None:
            return True
        # A quota or another refusal depends on the kind of mail, and so on whether there is an account.
        if isinstance(failure, Refused) and not _stops_all_mail(failure):
            return False
        # The change that a notice tells of has been made, so its page must not fail.
        if mail.is_notice:
            return False
        if not app_settings.PREVENT_ENUMERATION:
            return True
        # allauth only pretends to resend a code to an address that should get none.
        if any(self._awaited_codes()):
            return False
        return bool(app_settings.EMAIL_UNKNOWN_ACCOUNTS)

    def _awaited_codes(self) -> Iterator[dict[str, Any]]:
        """allauth's record of each code that this session has been asked for, really or in pretence."""
        pending = list(getattr(self.request, "session", {}).values())
        while pending:
            value = pending.pop()
            if isinstance(value, dict):
                pending.extend(value.values())
                if {"at", "resend_count"} <= value.keys():
                    yield value


def _code_kind(is_reauthentication: object) -> str:
    return "confirm_action" if is_reauthentication else "sign_in"


def _stops_all_mail(refusal: Refused) -> bool:
    return refusal.problem.code in ("UNAVAILABLE", "API_KEY_INVALID", "SCOPE_MISSING")


@receiver(signals.password_reset)
def _report_reset(user: AbstractBaseUser, **_: object) -> None:
    if isinstance(get_adapter(), AccountAdapter):
        # The signal does not say which address got the mail, and the reset has ended the links to all.
        addresses = EmailAddress.objects.filter(user_id=user.pk).values_list("email", flat=True)
        _django_mail.report_used(
            "password_reset", {*addresses, getattr(user, app_settings.USER_MODEL_EMAIL_FIELD or "", "")}
        )


@receiver(signals.authentication_step_completed)
def _report_code(method: str, email: str | None = None, reauthenticated: bool = False, **_: object) -> None:
    if method == "code" and email and isinstance(get_adapter(), AccountAdapter):
        _django_mail.report_used(_code_kind(reauthenticated), [email])
