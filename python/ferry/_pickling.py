"""Pickles that outlive a version of ferry: they name only what is exported."""

import dataclasses
import functools
from typing import Any, TypeVar

_Kind = TypeVar("_Kind", bound=type)


def _reduce(self: Any) -> tuple[Any, ...]:
    fields = [field for field in dataclasses.fields(self) if field.init]
    keywords = {field.name: getattr(self, field.name) for field in fields if field.kw_only}
    kind: Any = type(self)
    make = functools.partial(kind, **keywords) if keywords else kind
    return make, tuple(getattr(self, field.name) for field in fields if not field.kw_only)


def portable(kind: _Kind) -> _Kind:
    """Pickles an enum or a dataclass as a call of its public constructor, so that a later field takes its default."""
    kind.__module__ = "ferry"
    if dataclasses.is_dataclass(kind):
        kind.__reduce__ = _reduce  # type: ignore[method-assign]
    return kind
