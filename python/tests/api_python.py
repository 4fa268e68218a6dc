"""Describes Python modules, in one line for each fact that a program may depend on."""

import dataclasses
import enum
import inspect
import re
import types
import typing

# These come from methods, and their constructors are ferry's own business.
NOT_CONSTRUCTED = {"Blocks", "Peer", "Pending", "Region", "Transfer", "nixl_prepped_dlist_handle", "nixl_xfer_handle"}
PROTOCOLS = {
    "__await__",
    "__bytes__",
    "__cuda_array_interface__",
    "__enter__",
    "__exit__",
    "__getitem__",
    "__iter__",
    "__lt__",
    "__setitem__",
}


def exported(module):
    """Gives the module's public names and those of its classes, each with its object."""
    names = getattr(module, "__all__", None) or [n for n, v in vars(module).items() if n[0] != "_" and not inspect.ismodule(v)]
    for name in sorted(names):
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        yield path, value
        if is_ours(value) and not issubclass(value, enum.Enum):
            members = {key: member for owner in reversed(value.__mro__) if is_ours(owner) for key, member in vars(owner).items()}
            for key in sorted(members.keys() - annotated(value).keys()):
                if key[0] != "_" or key in PROTOCOLS:
                    yield f"{path}.{key}", getattr(value, key)


def is_ours(value):
    return inspect.isclass(value) and value.__module__.split(".")[0] == "ferry"


def annotated(kind):
    return {name: spelt(hint) for name, hint in inspect.get_annotations(kind).items() if name[0] != "_"}


def spelt(hint):
    hint = getattr(hint, "__forward_arg__", hint)
    return hint if isinstance(hint, str) else inspect.formatannotation(hint)


def shown(value):
    """Is repr, but the same in every version of Python, and as a struct gains fields."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    return f"{type(value).__name__}()" if dataclasses.is_dataclass(value) else repr(value)


def describe_call(path, function, result=True):
    """An optional keyword has a line of its own, so that a new one is an addition and no break."""
    signature, needed, optional = inspect.signature(function), [], []
    for p in signature.parameters.values():
        text = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "") + p.name
        text += "" if p.annotation is p.empty else f": {spelt(p.annotation)}"
        text += "" if p.default is p.empty else f" = {shown(p.default)}"
        text += {p.POSITIONAL_ONLY: " (by position)", p.KEYWORD_ONLY: " (by keyword)"}.get(p.kind, "")
        (optional if p.kind == p.KEYWORD_ONLY and p.default is not p.empty else needed).append(text)
    yield f"{path}({', '.join(needed)})" + (f" -> {spelt(signature.return_annotation)}" if result else "")
    yield from (f"{path} takes {text}" for text in optional)


def describe_equality(path, kind):
    yield f"{path} compares by {'identity' if kind.__eq__ is object.__eq__ else 'value'}"
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if kind.__hash__ and not any(spelt(field.type).startswith(("dict", "list", "set")) for field in fields):
        yield f"{path} is hashable"


def aliases(function):
    """Gives the aliases that a signature names. Each member has a line, so that a new one is an addition."""
    function = inspect.unwrap(function)
    for name in re.findall(r"\w+", " ".join(map(spelt, getattr(function, "__annotations__", {}).values()))):
        alias = function.__globals__.get(name)
        if origin := typing.get_origin(alias):
            for member in typing.get_args(alias) if origin in (types.UnionType, typing.Union) else [alias]:
                spelling = re.sub(r"\b(\w+\.)+", "", spelt(member))  # without the modules, which are private
                yield f"alias {name} admits {spelling}"


def describe_class(path, kind):
    yield f"class {path}"
    yield from (
        f"{path} derives from {base.__name__}"
        for base in kind.__bases__
        if base.__name__[0] != "_" and base.__name__ not in ("object", "Receiver")
    )
    if not issubclass(kind, enum.Enum | Exception | dict):
        yield from describe_equality(path, kind)
    if issubclass(kind, enum.Enum):
        yield from (f"{path}.{name} = {int(member.value)}" for name, member in kind.__members__.items())
    elif dataclasses.is_dataclass(kind):
        yield f"{path} is {'frozen' if kind.__dataclass_params__.frozen else 'mutable'}"
        for place, field in enumerate(dataclasses.fields(kind)):
            default = "" if field.default is dataclasses.MISSING else f" = {shown(field.default)}"
            yield f"{path}.{field.name}: {spelt(field.type)}{default} ({'by keyword' if field.kw_only else f'field {place}'})"
    else:
        yield from (f"{path}.{name}: {hint}" for name, hint in annotated(kind).items())
        if inspect.isfunction(kind.__init__) and kind.__name__ not in NOT_CONSTRUCTED:
            yield from describe_call(path, kind, result=False)


def describe(module):
    members = set()
    for path, value in exported(module):
        constructed = is_ours(value) and value.__name__ not in NOT_CONSTRUCTED
        if inspect.isroutine(function := value.__init__ if constructed else value):
            members.update(aliases(function))
        if is_ours(value):
            yield from describe_class(path, value)
        elif isinstance(value, property):
            yield f"{path}: {spelt(inspect.signature(value.fget).return_annotation)}"
        elif inspect.isroutine(value):
            yield from describe_call(path, value)
        else:
            yield f"{path} = {value.__name__ if inspect.ismodule(value) else shown(value)}"
    yield from sorted(members)
