"""Holds the C library and the Python package to their records in api/."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import api_c
import api_python
import ferry
import ferry.nixl

RECORDS = Path(__file__).parents[2] / "api"
PACKAGE = Path(ferry.__file__).parent
HEADER = (PACKAGE / "ferry.h").read_text()


def check(name, lines, record=False):
    path, lines = RECORDS / name, list(lines)
    recorded = path.read_text().splitlines()
    gone, new = [line for line in recorded if line not in lines], [line for line in lines if line not in recorded]
    changes = "".join([f"\n- {line}" for line in gone] + [f"\n+ {line}" for line in new])
    if gone:
        pytest.fail(f"This breaks programs that rely on api/{name}. Keep what was there, and add beside it:{changes}", False)
    if record:
        path.write_text("".join(line + "\n" for line in lines))
    elif new:
        pytest.fail(f"To support this for good, run pytest with --record-api, and commit api/{name}:{changes}", False)


@pytest.fixture
def record(request):
    return request.config.getoption("record_api")


def test_the_header_is_as_recorded(tmp_path, record):
    check("c.txt", api_c.describe_header(HEADER, tmp_path), record)


def test_the_symbols_are_as_recorded(record):
    public = [symbol for symbol in api_c.symbols(PACKAGE / "libferry.so") if not symbol.startswith("ferry_private_")]
    assert set(public) == set(re.findall(r"\b(ferry_\w+)\(", HEADER))
    check("c-symbols.txt", sorted(public), record)


@pytest.mark.parametrize(("module", "name"), [(ferry, "python.txt"), (ferry.nixl, "python-nixl.txt")])
def test_python_is_as_recorded(module, name, record):
    check(name, api_python.describe(module), record)


def test_every_declaration_has_a_comment():
    assert [statement for statement, commented in api_c.statements(HEADER) if not commented] == []


@pytest.mark.parametrize("module", [ferry, ferry.nixl])
def test_every_name_has_a_docstring(module):
    def lacks(path, value):
        if api_python.is_ours(value):  # dataclasses and enums make one up
            return not vars(value).get("__doc__") or value.__doc__.startswith((value.__name__ + "(", "An enumeration"))
        return (inspect.isroutine(value) or isinstance(value, property)) and not path.endswith("__") and not value.__doc__

    assert [path for path, value in api_python.exported(module) if lacks(path, value)] == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ferry_status ferry_flush(ferry_peer peer, ferry_pending *pending);", "", "(?s)breaks.*- ferry_status ferry_flush"),
        ("int64_t timeout_ns", "int32_t timeout_ns", "(?s)breaks.*- ferry_status ferry_wait"),
        ("offset, length, stride", "length, offset, stride", "(?s)breaks.*- struct ferry_span: int64_t offset at 8"),
        ("FERRY_ATOMIC_AND,\n\tFERRY_ATOMIC_OR", "FERRY_ATOMIC_OR, FERRY_ATOMIC_AND", "(?s)breaks.*- FERRY_ATOMIC_AND = 2"),
        ("uint64_t reserved[16]", "int64_t more; uint64_t reserved[16]", "(?s)breaks.*- struct ferry_config: size"),
        ("uint64_t reserved[16]", "int64_t more; uint64_t reserved[15]", "(?s)--record-api.*int64_t more"),
    ],
)
def test_a_changed_header_is_caught(tmp_path, old, new, words):
    with pytest.raises(pytest.fail.Exception, match=words):
        check("c.txt", api_c.describe_header(HEADER.replace(old, new), tmp_path))


def swapped_fields():
    fields = [(field.name, field.type) for field in reversed(dataclasses.fields(ferry.Notification))]
    swapped = dataclasses.make_dataclass("Notification", fields)
    swapped.__module__ = "ferry"
    return swapped


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda patch: patch.delattr(ferry.Peer, "flush"), "(?s)breaks.*- ferry.Peer.flush"),
        (lambda patch: patch.setattr(ferry.Peer, "flush", ferry.Peer.lookup), r"(?s)breaks.*\+ ferry.Peer.flush\(self, name"),
        (lambda patch: patch.setattr(ferry, "Notification", swapped_fields()), r"(?s)breaks.*Notification.peer: Peer \(field 0"),
        (lambda patch: patch.setattr(ferry.Peer, "drain", ferry.Peer.flush, raising=False), "(?s)--record-api.*Peer.drain"),
        (lambda patch: patch.delattr(ferry.Key, "__eq__"), "(?s)breaks.*- ferry.Key compares by value"),
        (lambda patch: patch.setattr(ferry.Span, "__hash__", None), "(?s)breaks.*- ferry.Span is hashable"),
        (lambda patch: patch.setattr(ferry.Span.__dataclass_params__, "frozen", False), "(?s)breaks.*- ferry.Span is frozen"),
        (lambda patch: patch.setattr(ferry._peer, "Side", ferry.List | ferry.Span), "(?s)breaks.*- alias Side admits Key"),
    ],
)
def test_changed_python_is_caught(monkeypatch, change, words):
    change(monkeypatch)
    with pytest.raises(pytest.fail.Exception, match=words):
        check("python.txt", api_python.describe(ferry))
