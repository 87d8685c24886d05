"""Somebody with a browser and a mailbox."""

from collections import Counter

from django.contrib.auth import SESSION_KEY, get_user_model
from django.test import Client

from onceword.schemas import SearchRequest

from .stack import HOST, new_address, value_of

PASSWORD = "the first password"
NEW_PASSWORD = "the second password"
# From a range for documentation.
IP = "203.0.113.7"


class Person:
    def __init__(self, stack, backend, language="en"):
        self.stack = stack
        self.backend = backend
        self.language = language
        self.address = new_address()
        self.read = Counter()
        self.browser = Client(headers={"Host": HOST, "Accept-Language": language}, REMOTE_ADDR=IP)

    def has_account(self, password=PASSWORD, **fields):
        fields = {"username": self.address.partition("@")[0], "first_name": "Ana", **fields}
        get_user_model().objects.create_user(email=self.address, password=password, **fields)
        return self

    def is_verified(self):
        self.user.emailaddress_set.create(email=self.address, primary=True, verified=True)
        return self

    def signs_in(self):
        self.submit("/accounts/login/", login=self.address, password=PASSWORD)
        assert self.is_signed_in
        return self

    def reauthenticates(self):
        self.submit("/accounts/reauthenticate/", password=PASSWORD)
        return self

    @property
    def user(self):
        return get_user_model().objects.get(email=self.address)

    @property
    def is_signed_in(self):
        return SESSION_KEY in self.browser.session

    def get(self, url):
        return self.browser.get(url, secure=True)

    def post(self, url, **fields):
        return self.browser.post(url, fields, secure=True)

    def submit(self, url, **fields):
        """Posts a form that must be accepted, and gives the URL that follows."""
        response = self.post(url, **fields)
        assert response.status_code == 302, response.context and response.context["form"].errors
        return response.url

    def reads(self, kind, says, to=None):
        """The next mail. It must be of that kind and in the person's language. `says` is English."""
        to = to or self.address
        mail = self.stack.next_mail(to)
        assert mail.language == self.language
        assert (says in " ".join(mail.text.split())) == (self.language == "en"), mail.text
        self.read[to, kind] += 1
        assert [report.kind for report in self.reports(to)].count(kind) >= self.read[to, kind]
        return mail

    def reports(self, to=None):
        return value_of(self.backend.search_messages(SearchRequest(email=to or self.address))).messages

    def used_kinds(self, to=None):
        return sorted(report.kind for report in self.reports(to) if report.used_at)
