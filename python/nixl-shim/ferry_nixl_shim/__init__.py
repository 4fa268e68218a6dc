"""Makes `import nixl` give ferry.nixl, ahead of NIXL's own wheel.

ferry_nixl_shim.pth imports this as the interpreter starts, so it imports next to nothing itself.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_SUBMODULES = "_api", "_bindings", "_utils", "logging"


class _Redirect:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin="ferry.nixl", is_package=True) if name == "nixl" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        try:
            real = import_module("ferry.nixl")
        except ModuleNotFoundError as cause:
            raise ImportError(
                f"ferry-nixl-shim needs ferry ({cause}). Install that from its repository, and never by name: "
                "the ferry on PyPI is another project. Or uninstall ferry-nixl-shim."
            ) from cause
        vars(module).update({name: value for name, value in vars(real).items() if not name.startswith("__")})
        module.__file__ = real.__file__
        sys.modules.update({f"nixl.{name}": getattr(real, name) for name in _SUBMODULES})
        real.get_logger("ferry").info("ferry is in use in place of NIXL")


sys.meta_path.insert(0, _Redirect())
