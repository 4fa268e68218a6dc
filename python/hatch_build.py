"""Builds the C library into the wheel."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = sysconfig.get_platform()
        if not platform.startswith("linux"):
            raise RuntimeError(f"ferry's Python package needs Linux, and this is {platform}")
        if not shutil.which("go"):
            raise RuntimeError("building ferry needs Go 1.26 and a C compiler in PATH; the built wheel needs neither")
        # Beside the sources, where an editable install finds it too.
        library = Path(self.root, "python", "ferry", "libferry.so")
        subprocess.run(
            ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s", "-o", library, "./cmd/libferry"],
            cwd=self.root,
            env={**os.environ, "CGO_ENABLED": "1"},
            check=True,
        )
        library.with_suffix(".h").unlink(missing_ok=True)
        build_data["artifacts"].append("/python/ferry/libferry.so")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform.replace("-", "_")
