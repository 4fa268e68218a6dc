"""The wheel's tag, version and notices. scripts/try-install has auditwheel judge a real wheel."""

import importlib.metadata
import runpy
from pathlib import Path

import pytest

import ferry

LIBC = "(NEEDED) Shared library: [libc.so.6]\n Name: GLIBC_2.2.5\n"


@pytest.mark.parametrize(
    ("dynamic", "tag"),
    [
        (LIBC + "Name: GLIBC_2.34\n Name: GLIBC_2.4", "manylinux_2_34_x86_64"),
        (LIBC, "manylinux_2_17_x86_64"),
        (LIBC + "(NEEDED) Shared library: [libibverbs.so.1]", "linux_x86_64"),
        (LIBC + "Name: GLIBC_ABI_DT_RELR", "linux_x86_64"),
        ("(NEEDED) Shared library: [libc.musl-x86_64.so.1]", "linux_x86_64"),
    ],
)
def test_the_tag_promises_no_more_than_the_library_keeps(dynamic, tag):
    hook = runpy.run_path(str(Path(__file__).parents[1] / "hatch_build.py"))
    assert hook["platform_tag"]("linux-x86_64", dynamic) == tag


def test_the_version_is_the_packages():
    assert ferry.__version__ == importlib.metadata.version("ferry")


def test_the_package_has_the_licences_of_what_it_links():
    notices = Path(ferry.__file__).with_name("THIRD_PARTY_NOTICES.txt").read_text("utf-8")
    assert "==== golang.org/x/sys@" in notices
    assert ": NOTICE ====" in notices
