"""Checks the Python side of the boundary against ferry.h."""

import ctypes
import re
import subprocess
from pathlib import Path

from ferry import Prot, _errors, _flags, _library, _structs

HEADERS = Path(__file__).parents[2] / "cmd" / "libferry"
FLAGS = {name: bit for name, bit in vars(_flags).items() if name.isupper()}


def letter(parameter):
    kind = parameter.split()[0]
    return "p" if "*" in parameter else {"int": "i", "uint32_t": "i", "int64_t": "l"}.get(kind, "u")


def test_every_function_has_its_signature():
    text = (HEADERS / "ferry.h").read_text() + (HEADERS / "private.h").read_text()
    declared = re.findall(r"^ferry_status ferry_(\w+)\((.*?)\);", text, re.S | re.M)
    assert {name: "".join(map(letter, parameters.split(","))) for name, parameters in declared} == _library.SIGNATURES


def test_no_two_flags_share_a_bit():
    assert set(re.findall(r"FERRY_(\w+) = 1 <<", (HEADERS / "ferry.h").read_text())) == FLAGS.keys()
    masks = [*FLAGS.values(), int(Prot.ALL)]
    assert sum(masks).bit_count() == sum(mask.bit_count() for mask in masks)


def test_every_struct_has_its_layout(tmp_path):
    checks = []
    for name, struct in vars(_structs).items():
        if isinstance(struct, type) and hasattr(struct, "_fields_"):
            c_name = "ferry" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)
            checks.append(f"sizeof({c_name}) == {ctypes.sizeof(struct)}")
            for field, _ in struct._fields_:
                checks.append(f"offsetof({c_name}, {field.replace('sender', 'from')}) == {getattr(struct, field).offset}")
    renamed = {"PERMISSION_DENIED": "PERMISSION"}
    for status, error in _errors.BY_STATUS.items():
        kind = re.sub("(?<=.)[A-Z]", lambda capital: "_" + capital[0], error.__name__.removesuffix("Error")).upper()
        checks.append(f"FERRY_ERR_{renamed.get(kind, kind)} == {status}")
    checks += [f"FERRY_{name} == {bit}" for name, bit in FLAGS.items()]
    assert len(checks) > 60
    (tmp_path / "check.c").write_text('#include "ferry.h"\n' + "".join(f'_Static_assert({c}, "{c}");\n' for c in checks))
    subprocess.run(["cc", "-fsyntax-only", "-I", HEADERS, tmp_path / "check.c"], check=True)
