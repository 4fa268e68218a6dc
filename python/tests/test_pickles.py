"""Stored forms. Every later version must read what is in pickles.json, so add to it and change nothing."""

import copy
import dataclasses
import enum
import json
import pickle
import typing
from pathlib import Path

import pytest

import ferry
from ferry import nixl

GOLDEN = {name: bytes.fromhex(form) for name, form in json.loads(Path(__file__).with_name("pickles.json").read_text()).items()}
KEY_BYTES = bytes.fromhex("01a115e2ca54c53ecb6c6c289de48462d040000000000000000f00")
KEY_TEXT = "keyagqrlywkktct5s3mnquj3zeemlieaaaaaaaaaaaab4aa"


def test_a_key_keeps_its_forms():
    key = pickle.loads(GOLDEN["key"])
    assert key == ferry.Key(KEY_BYTES) == ferry.Key(KEY_TEXT)
    assert (key.size, key.prot) == (64, ferry.Prot.ALL)
    assert (bytes(key), key.to_text(), pickle.dumps(key, 4)) == (KEY_BYTES, KEY_TEXT, GOLDEN["key"])


def test_dataclasses_keep_their_form():
    span = ferry.Span(ferry.Key(KEY_BYTES), 1, 2, 3, 4)
    assert (pickle.loads(GOLDEN["span"]), pickle.dumps(span, 4)) == (span, GOLDEN["span"])
    assert pickle.loads(GOLDEN["query"]) == ferry.Query("write", 2, 3, remote=ferry.Memory("gpu", pinned=True))


@pytest.mark.parametrize(
    ("name", "descs"),
    [
        ("xfer", nixl.nixlXferDList(nixl.DRAM_SEG, [(1, 2, 3)])),
        ("reg", nixl.nixlRegDList(nixl.FILE_SEG, [(1, 2, 3, "f")])),
        ("remote", nixl.nixlRemoteDList(nixl.VRAM_SEG, [(1, 2, 3, "a")])),
    ],
)
def test_descriptors_keep_their_form(name, descs):
    agent = nixl.nixl_agent(name)
    assert (agent.deserialize_descs(GOLDEN[name]), agent.get_serialized_descs(descs)) == (descs, GOLDEN[name])


def test_newer_descriptors_are_refused_whatever_follows_the_version():
    with pytest.raises(nixl.nixlMismatchError, match="have version 2, and this ferry reads up to version 1"):
        nixl.nixl_agent("reader").deserialize_descs(b"cferry.nixl._descriptors\nrestore\n(K\x02NtR.")


@pytest.mark.parametrize("module", [ferry, nixl])
def test_values_are_pickled_under_their_public_names(module):
    kinds = [kind for name, kind in vars(module).items() if name[0] != "_" and isinstance(kind, type)]
    values = [kind for kind in kinds if dataclasses.is_dataclass(kind) or issubclass(kind, enum.Enum | Exception)]
    private = {kind for kind in values if kind.__module__ != module.__name__}
    assert values and private <= {ferry.Notification, ferry.RecvInfo}  # which hold a peer
    assert all(pickle.loads(pickle.dumps(kind)) is kind for kind in (*values, nixl._bindings.nixl_thread_sync_t))


@pytest.mark.parametrize("kind", [ferry.Span, ferry.Memory, ferry.Query, ferry.Cost, ferry.Rail, ferry.Stats, ferry.Estimate])
def test_a_dataclass_comes_back_with_every_field(kind):
    assert typing.get_type_hints(kind)
    value = kind(**{field.name: place for place, field in enumerate(dataclasses.fields(kind))})
    assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value


def test_a_handle_is_never_duplicated():
    for duplicate in pickle.dumps, copy.deepcopy:
        with pytest.raises(TypeError, match="holds a handle"):
            duplicate(ferry.List([]))


def test_a_truncation_is_pickled_without_its_peer():
    with ferry.Agent() as agent, pytest.raises(ferry.TruncatedError) as caught:
        agent.self.send(1, b"long")
        agent.recv(1, bytearray(1), timeout=5)
    restored = pickle.loads(pickle.dumps(caught.value))
    assert (type(restored), str(restored)) == (ferry.TruncatedError, str(caught.value))
