"""Between JSON and the classes of `schemas`."""

import json
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def encode(request: object) -> bytes:
    return json.dumps(request, default=_plain).encode()


def decode(schema: type[T], text: bytes) -> T:
    """Raises a `ValueError` that quotes nothing. Fields and names that a newer server adds do no harm."""
    try:
        return cast(T, _typed(schema, json.loads(text)))
    except (TypeError, ValueError):
        pass
    # Outside the handler, because JSON's own error holds the text.
    raise ValueError(f"the body is not a {schema.__name__}")


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if not is_dataclass(value):
        raise TypeError(f"a request cannot hold a {type(value).__name__}")
    given = {_wire_name(field.name): getattr(value, field.name) for field in fields(value)}
    return {name: item for name, item in given.items() if item is not None}


def _typed(hint: Any, value: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        (present,) = set(get_args(hint)) - {NoneType}
        return None if value is None else _typed(present, value)
    if value is None:
        raise ValueError
    if get_origin(hint) is list:
        return [_typed(get_args(hint)[0], item) for item in value]
    if hint is datetime:
        return datetime.fromisoformat(value)
    if isinstance(hint, type) and is_dataclass(hint):
        given = dict(value)
        return hint(**{name: _typed(part, given.get(_wire_name(name))) for name, part in _hints(hint)})
    return value


@cache
def _hints(schema: Any) -> list[tuple[str, Any]]:
    return list(get_type_hints(schema).items())


def _wire_name(name: str) -> str:
    """`from` is a keyword, so its field is `from_`."""
    return name.removesuffix("_")
