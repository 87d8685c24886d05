"""Onceword's kind for each of allauth's mails, by the prefix of its templates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mail:
    kind: str
    link: str | None = None
    """The name of its link in allauth's context. A code is always named `code`."""
    change: str | None = None

    @property
    def is_notice(self) -> bool:
        return self.kind in ("password_changed", "email_changed", "security_notice")


MAILS = {
    "account/email/email_confirmation": Mail("verify_address", link="activate_url"),
    "account/email/email_confirmation_signup": Mail("verify_address", link="activate_url"),
    "account/email/password_reset_key": Mail("password_reset", link="password_reset_url"),
    "account/email/password_reset_code": Mail("password_reset"),
    "account/email/login_code": Mail("sign_in"),
    "account/email/account_already_exists": Mail("account_exists", link="password_reset_url"),
    "account/email/unknown_account": Mail("no_account", link="signup_url"),
    "account/email/password_changed": Mail("password_changed"),
    "account/email/password_reset": Mail("password_changed"),
    "account/email/email_changed": Mail("email_changed"),
    "account/email/password_set": Mail("security_notice", change="password_set"),
    "account/email/email_confirm": Mail("security_notice", change="email_confirmed"),
    "account/email/email_deleted": Mail("security_notice", change="email_removed"),
    "mfa/email/totp_activated": Mail("security_notice", change="second_factor_added"),
    "mfa/email/totp_deactivated": Mail("security_notice", change="second_factor_removed"),
    "mfa/email/recovery_codes_generated": Mail("security_notice", change="recovery_codes_created"),
    "mfa/email/webauthn_added": Mail("security_notice", change="security_key_added"),
    "mfa/email/webauthn_removed": Mail("security_notice", change="security_key_removed"),
    "socialaccount/email/account_connected": Mail("security_notice", change="account_linked"),
    "socialaccount/email/account_disconnected": Mail("security_notice", change="account_unlinked"),
}
