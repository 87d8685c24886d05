"""The adapter for `django.contrib.auth`, whose only mail is the password reset."""

from typing import Any

from django.conf import settings
from django.contrib.auth import forms
from django.http import HttpRequest
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from . import _django_mail

__all__ = ["PasswordResetForm", "SetPasswordForm"]


class PasswordResetForm(forms.PasswordResetForm):
    """For `PasswordResetView`.

    A failure is logged and not raised, as in Django's own form: only an address with an account gets mail.
    """

    _client_ip: str | None = None

    def get_reset_url(self, context: dict[str, Any]) -> str:
        """The link of Django's own template. Override this if yours makes another."""
        path = reverse("password_reset_confirm", kwargs={"uidb64": context["uid"], "token": context["token"]})
        return f"{context['protocol']}://{context['domain']}{path}"

    def get_client_ip(self, request: HttpRequest) -> str | None:
        """Override this behind a proxy, unless a middleware corrects `REMOTE_ADDR`."""
        return request.META.get("REMOTE_ADDR")

    @sensitive_variables()
    def save(self, *args: Any, **kwargs: Any) -> None:
        request = kwargs.get("request")
        self._client_ip = self.get_client_ip(request) if request else None
        super().save(*args, **kwargs)

    def send_mail(
        self,
        subject_template_name: str,
        email_template_name: str,
        context: dict[str, Any],
        from_email: str | None,
        to_email: str,
        html_email_template_name: str | None = None,
    ) -> None:
        message = _django_mail.message(
            "password_reset",
            to_email,
            user=context["user"],
            client_ip=self._client_ip,
            link=self.get_reset_url(context),
            lifetime=settings.PASSWORD_RESET_TIMEOUT,
        )
        _django_mail.send(message)


class SetPasswordForm(forms.SetPasswordForm):  # type: ignore[type-arg]  # It is generic only in the stubs.
    """For `PasswordResetConfirmView`. Django has no signal for a reset, so this reports the link as used."""

    def save(self, commit: bool = True) -> Any:
        user = super().save(commit)
        if commit:
            _django_mail.report_used("password_reset", [getattr(user, user.get_email_field_name(), "")])
        return user
