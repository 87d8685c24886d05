"""Holds the client's types and routes to proto-schemas/openapi.json."""

import inspect
import re
from types import NoneType

import pytest

import generate_schemas
from onceword import Ok, schemas
from onceword._calls import Calls
from onceword._drivers import Operation
from onceword._session import SessionCalls

# Providers and other systems call these.
NOT_FOR_CLIENTS = ("/v1/webhooks/", "/v1/hooks/")


def test_the_types_are_those_of_the_document():
    is_current = generate_schemas.TARGET.read_text() == generate_schemas.source()
    assert is_current, "run target/python/bin/python clients/python/tests/generate_schemas.py"


def schema_name(part):
    return (
        part["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        if "content" in part
        else None
    )


def documented_routes():
    for path, operations in generate_schemas.API["paths"].items():
        for method, operation in operations.items() if not path.startswith(NOT_FOR_CLIENTS) else []:
            (success,) = (answer for status, answer in operation["responses"].items() if status < "300")
            takes_key = any(one["name"] == "Idempotency-Key" for one in operation.get("parameters", []))
            request = schema_name(operation.get("requestBody", {}))
            yield method.upper(), re.sub(r"{\w+}", "x", path), request, schema_name(success), takes_key


def argument(parameter):
    """Text, or an empty request of the class that the parameter names."""
    name = re.search(r"schemas\.(\w+)", str(parameter.annotation))
    if not name:
        return "x"
    schema = getattr(schemas, name[1])
    return schema(**dict.fromkeys(inspect.signature(schema).parameters))


class Recorder(Calls, SessionCalls):
    """Stands in for both the driver and the transport, and notes each call."""

    def __init__(self):
        self._transport = self
        self.routes = set()

    def _run(self, steps):
        with pytest.raises(StopIteration):
            next(steps)

    def send(self, call):
        request = call.body and type(call.body).__name__
        answer = None if call.answer is NoneType else call.answer.__name__
        self.routes.add((call.method, call.path.partition("?")[0], request, answer, bool(call.key)))
        yield from ()
        return Ok(None)


def test_each_route_has_a_call_with_its_request_answer_and_key():
    recorder = Recorder()
    for name, member in (vars(Calls) | vars(SessionCalls)).items():
        if isinstance(member, Operation):
            method = getattr(recorder, name)
            parameters = inspect.signature(method).parameters.values()
            method(*(argument(one) for one in parameters if one.kind != one.KEYWORD_ONLY))
    assert recorder.routes == set(documented_routes())
