"""Runs the examples in the docstrings."""

import asyncio
import doctest

import numpy as np
import pytest

import api_python
import ferry
import ferry.nixl

DOCUMENTED = [("ferry", ferry), *api_python.exported(ferry), *api_python.exported(ferry.nixl)]
EXAMPLES = {
    path: value.__doc__ for path, value in DOCUMENTED if ">>>" in (value.__doc__ or "") and (path == "ferry" or callable(value))
}


@pytest.mark.parametrize("path", EXAMPLES)
def test_a_docstring(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"asyncio": asyncio, "np": np, "ferry": ferry, "nixl_agent": ferry.nixl.nixl_agent}
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(EXAMPLES[path], names, path, None, None))
    assert results.attempted and not results.failed
