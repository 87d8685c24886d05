import asyncio
import inspect
from types import SimpleNamespace

import httpx2
import pytest
from django.core import mail

from onceword import AsyncOnceword, AsyncSession, Onceword
from support import sites
from support.network import Gateway, serve
from support.person import Person
from support.stack import running_stack

sites.configure()


@pytest.fixture(scope="session")
def receiver():
    posts = []
    with serve(lambda request: posts.append(request) or httpx2.Response(204)) as url:
        yield SimpleNamespace(url=url, posts=posts, secrets=[f"whsec_{letter * 43}=" for letter in "AE"])


@pytest.fixture(scope="session")
def stack(tmp_path_factory, receiver):
    settings = {
        "events.webhook_url": receiver.url,
        "events.webhook_secret": ", ".join(receiver.secrets),
        "signup.ip_sends_per_hour": "10000",
        "signup.resend_cooldown": "1s",
    }
    with running_stack(tmp_path_factory.mktemp("stack"), settings) as stack:
        yield stack


@pytest.fixture(scope="session")
def backend(stack):
    """For looking things up, past the gateway."""
    with Onceword(stack.url, stack.api_key) as client:
        yield client


@pytest.fixture(scope="session")
def standing_gateway(stack):
    with httpx2.Client(base_url=stack.url, trust_env=False, timeout=60) as api:
        gateway = Gateway(api)
        with serve(gateway) as gateway.url:
            yield gateway


@pytest.fixture
def gateway(stack, standing_gateway, monkeypatch):
    """What `ONCEWORD_URL` leads to."""
    standing_gateway.reset()
    monkeypatch.setenv("ONCEWORD_URL", standing_gateway.url)
    monkeypatch.setenv("ONCEWORD_API_KEY", stack.api_key)
    return standing_gateway


class Awaited:
    """Gives an asynchronous client or session the blocking one's form, so that one test serves both."""

    def __init__(self, target, runner):
        self.target = target
        self.runner = runner

    def __getattr__(self, name):
        return lambda *args, **kwargs: self.settle(getattr(self.target, name)(*args, **kwargs))

    def settle(self, result):
        if isinstance(result, AsyncSession):
            return Awaited(result, self.runner)
        if inspect.isasyncgen(result):
            return iter(lambda: self.runner.run(self.next_of(result)), None)
        return self.runner.run(result)

    async def next_of(self, generator):
        return await anext(generator, None)


@pytest.fixture(params=["blocking", "asynchronous"])
def connect(request, gateway):
    """Makes clients of one of the two classes, with short pauses between tries."""
    with asyncio.Runner() as runner:
        closers = []

        def connect(*args, **options):
            options = {"max_wait": 0.01, "timeout": 60} | options
            if request.param == "blocking":
                client = Onceword(*args, **options)
                closers.append(client.close)
            else:
                client = Awaited(AsyncOnceword(*args, **options), runner)
                closers.append(client.aclose)
            return client

        yield connect
        for close in closers:
            close()


@pytest.fixture
def new_person(stack, backend, gateway, monkeypatch):
    # On a busy machine, a try must not time out.
    monkeypatch.setattr("onceword._django_mail.TIMEOUT_SECONDS", 60)
    monkeypatch.setattr("onceword._django_mail.MAX_WAIT_SECONDS", 0.01)
    yield lambda language="en": Person(stack, backend, language)
    assert not mail.outbox, "a mail took Django's own path"


@pytest.fixture(params=["en", "de"])
def person(request, new_person):
    return new_person(request.param)
