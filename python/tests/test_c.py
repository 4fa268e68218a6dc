"""C programs, built with the header and the library of the installed package."""

import os
import subprocess
from pathlib import Path

import pytest

import ferry

ROOT = Path(__file__).parents[2]
PACKAGE = Path(ferry.__file__).parent


def check_program(tmp_path, source, said, *flags):
    program = tmp_path / "program"
    strict = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-value"]
    subprocess.run(
        ["cc", *strict, "-I", PACKAGE, ROOT / source, "-L", PACKAGE, "-lferry", f"-Wl,-rpath,{PACKAGE}", "-o", program, *flags],
        check=True,
    )
    done = subprocess.run([program], capture_output=True, text=True, cwd=tmp_path)
    assert (done.stdout, done.stderr, done.returncode) == (said, "", 0)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("examples/c/pull.c", "pulled cab over shm/map: done\n"),
        ("examples/c/messages.c", "worker drew 41, and 42 is next\n"),
        ("examples/c/save.c", "weights has 1048576 bytes\n"),
        ("python/tests/boundary.c", "ok\n"),
    ],
)
def test_a_program(tmp_path, source, said):
    check_program(tmp_path, source, said)


def test_a_program_with_gpu_memory(tmp_path, gpu, cuda_double):
    headers = Path(os.environ["CUDA_HOME"], "include")
    check_program(tmp_path, "python/tests/gpu.c", "ok\n", "-isystem", headers, cuda_double / "libcuda.so.1")


def test_the_library_has_its_soname():
    assert "[libferry.so]" in subprocess.check_output(["readelf", "-d", PACKAGE / "libferry.so"], text=True)


def test_the_header_is_plain_c99():
    subprocess.run(["cc", "-std=c99", "-pedantic-errors", "-fsyntax-only", "-xc", PACKAGE / "ferry.h"], check=True)
