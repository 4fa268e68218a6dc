"""Builds the C library into the wheel, and tags the wheel by what that library needs."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_OLDEST_GLIBC = 17
_PARTS_OF_GLIBC = re.compile(r"lib(c|dl|m|pthread|resolv|rt)\.so\.\d|ld-linux.*")


def platform_tag(platform: str, dynamic: str) -> str:
    """Gives manylinux for a library that needs glibc alone. `dynamic` is what `readelf -dV` says of it."""
    plain = platform.replace("-", "_")
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    versions = [re.match(r"GLIBC_2\.(\d+)", name) for name in re.findall(r"Name: (\S+)", dynamic)]
    if not versions or not all(versions) or not all(map(_PARTS_OF_GLIBC.fullmatch, libraries)):
        return plain
    newest = max(_OLDEST_GLIBC, *(int(version[1]) for version in versions if version))
    return plain.replace("linux", f"manylinux_2_{newest}", 1)


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = sysconfig.get_platform()
        if not platform.startswith("linux"):
            raise RuntimeError(f"ferry's Python package needs Linux, and this is {platform}")
        if not shutil.which("go"):
            raise RuntimeError("building ferry needs Go 1.26 and a C compiler in PATH; the built wheel needs neither")
        # Beside the sources, where an editable install finds it too.
        package = Path(self.root, "python", "ferry")
        subprocess.run(["sh", Path(self.root, "scripts", "build-libferry"), package], check=True)
        dynamic = subprocess.check_output(
            ["readelf", "-dV", package / "libferry.so"], text=True, env=os.environ | {"LC_ALL": "C"}
        )
        build_data["artifacts"] += [f"/python/ferry/{name}" for name in ("libferry.so", "ferry.h", "THIRD_PARTY_NOTICES.txt")]
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform_tag(platform, dynamic)
