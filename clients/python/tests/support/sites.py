"""Two Django sites, one with allauth and one without. Each is the stock set-up plus the guide's."""

import importlib
from contextlib import contextmanager
from types import ModuleType

import django
from django.conf import settings
from django.core.management import call_command
from django.test import override_settings
from django.test.utils import setup_test_environment
from django.urls import clear_url_caches, include, path

from . import guide
from .stack import HOST

APPS = [f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "messages", "humanize")]
ALLAUTH_APPS = ["account", "headless", "mfa", "socialaccount", "socialaccount.providers.dummy"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
PAGES = {f"registration/password_reset_{name}.html": "{{ form }}" for name in ("form", "done", "confirm")}
BY_CODE = {"ACCOUNT_EMAIL_VERIFICATION_BY_CODE_ENABLED": True, "ACCOUNT_PASSWORD_RESET_BY_CODE_ENABLED": True}


def templates(pages):
    loaders = [
        ("django.template.loaders.locmem.Loader", pages),
        "django.template.loaders.app_directories.Loader",
    ]
    options = {"loaders": loaders, "context_processors": ["django.template.context_processors.request"]}
    return [{"BACKEND": "django.template.backends.django.DjangoTemplates", "OPTIONS": options}]


def configure():
    settings.configure(
        SECRET_KEY="for tests",
        ALLOWED_HOSTS=[HOST],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        INSTALLED_APPS=[*APPS, "allauth", *(f"allauth.{name}" for name in ALLAUTH_APPS)],
        MIDDLEWARE=[*MIDDLEWARE, "allauth.account.middleware.AccountMiddleware"],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        TEMPLATES=templates(PAGES),
        TIME_ZONE="Europe/Berlin",
        ACCOUNT_EMAIL_VERIFICATION="mandatory",
        ACCOUNT_LOGIN_BY_CODE_ENABLED=True,
        ACCOUNT_LOGIN_METHODS={"email"},
        ACCOUNT_RATE_LIMITS=False,
        ACCOUNT_SIGNUP_FIELDS=["email*", "password1*"],
        MFA_SUPPORTED_TYPES=["recovery_codes", "totp", "webauthn"],
    )
    django.setup()
    # Django's own mail then goes to `django.core.mail.outbox`.
    setup_test_environment()
    call_command("migrate", verbosity=0)


@contextmanager
def allauth_site(**more):
    urls = ModuleType("urls")
    added = {name: value for name, value in vars(guide.set_up("django-allauth")).items() if name.isupper()}
    with override_settings(
        ROOT_URLCONF=urls,
        AUTHENTICATION_BACKENDS=["allauth.account.auth_backends.AuthenticationBackend"],
        **added | more,
    ):
        # allauth chooses its URLs by the settings, on import.
        for name in ("allauth.account.urls", "allauth.urls"):
            importlib.reload(importlib.import_module(name))
        urls.urlpatterns = [
            path("accounts/", include("allauth.urls")),
            path("_allauth/", include("allauth.headless.urls")),
        ]
        clear_url_caches()
        yield


def plain_site():
    return override_settings(INSTALLED_APPS=APPS, MIDDLEWARE=MIDDLEWARE, ROOT_URLCONF=guide.set_up("Django"))
