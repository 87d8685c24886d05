"""The real stack, as scripts/dev starts it with `onceword serve`, and its inbox."""

import itertools
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from onceword import Ok

CHECKOUT = Path(__file__).parents[4]
# One of the stack's `identity.link_origins`. Nothing connects to it.
HOST = "app.example.com"
# Generous, because only a failing test reaches a deadline. A start may have to build the services.
DEADLINE_SECONDS = 60
START_DEADLINE_SECONDS = 30 * 60

numbers = itertools.count(1)


def new_address():
    return f"ana{next(numbers)}@example.com"


def value_of(outcome):
    assert isinstance(outcome, Ok), outcome
    return outcome.value


def wait_for(what, look, seconds=DEADLINE_SECONDS):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


@dataclass
class Mail:
    subject: str
    text: str
    html: str

    @property
    def language(self):
        return re.search(r'<html[^>]* lang="([^"]+)"', self.html)[1]

    @property
    def link(self):
        return re.search(r"https?://\S+", self.text)[0]

    @property
    def code(self):
        return re.search(r"\b([A-Z]{4}-[A-Z]{4}|\d{6,12})\b", self.text)[0]


class Stack:
    def __init__(self, folder):
        variables = dict(line.split("=", 1) for line in (folder / "env").read_text().splitlines())
        self.url = variables["ONCEWORD_URL"]
        self.api_key = variables["ONCEWORD_API_KEY"]
        self.command = folder / "onceword"
        self.mailpit = httpx2.Client(base_url=variables["MAILPIT_URL"] + "/api/v1", trust_env=False)
        self.read = set()

    def new_key(self, scopes):
        create = [self.command, "api-keys", "create", f"key-{next(numbers)}", "--scopes", scopes]
        return subprocess.check_output(create, text=True).strip()

    def next_mail(self, address):
        """Waits for the oldest mail to the address that no test has read."""

        def unread():
            found = self.mailpit.get("search", params={"query": f'to:"{address}"'}).json()["messages"]
            return [message["ID"] for message in found if message["ID"] not in self.read]

        oldest = wait_for(f"mail to {address}", unread)[-1]
        self.read.add(oldest)
        message = self.mailpit.get(f"message/{oldest}").json()
        return Mail(message["Subject"], message["Text"], message["HTML"])


@contextmanager
def running_stack(folder, settings):
    variables = {f"ONCEWORD__{name.upper().replace('.', '__')}": value for name, value in settings.items()}
    variables |= {"ONCEWORD_DEV_DIR": str(folder), "ONCEWORD_TEST_SHAPE": "one-process"}
    with subprocess.Popen(CHECKOUT / "scripts/dev", env=os.environ | variables) as dev:

        def is_ready():
            assert dev.poll() is None, f"scripts/dev stopped; its logs are in {folder}"
            return (folder / "env").exists()

        try:
            wait_for("scripts/dev", is_ready, START_DEADLINE_SECONDS)
            stack = Stack(folder)
            with stack.mailpit:
                yield stack
        finally:
            dev.terminate()
