"""The shim, beside a stand-in for NIXL's wheel. scripts/nixl-parity installs it beside the real one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import run_python

SHIM = Path(__file__).parents[1] / "nixl-shim"
USE = f"import site; site.addsitedir({str(SHIM)!r})\n"


@pytest.mark.parametrize("beside_nixl", [False, True])
def test_import_nixl_gives_ferry(tmp_path, beside_nixl):
    if beside_nixl:
        (tmp_path / "nixl").mkdir()
        (tmp_path / "nixl" / "__init__.py").write_text("raise SystemExit('the other one')")
    code = """
import importlib.util, sys
assert importlib.util.find_spec("nixl") and "ferry" not in sys.modules
import nixl._utils as utils, nixl.logging
from nixl._api import nixl_agent, nixlBind
from nixl._bindings import nixlBackendError
import nixl, ferry.nixl
print(nixl_agent is nixl.nixl_agent is ferry.nixl.nixl_agent, nixlBind.nixlBackendError is nixlBackendError, utils.__name__)
"""
    done = run_python(USE + code, cwd=tmp_path)
    assert done.stdout == "True True ferry.nixl._utils\n"
    assert done.stderr.count("\n") == done.stderr.count("ferry is in use") == 1


def test_without_ferry_it_says_what_to_do():
    done = subprocess.run([sys.executable, "-S", "-c", USE + "import nixl"], capture_output=True, text=True, cwd=os.sep)
    assert "never by name" in done.stderr
