"""Describes a C header and a library, in one line for each fact that a program may depend on."""

import re
import subprocess


def statements(header):
    """Gives the header's declarations and macros, each with whether a comment stands right above it."""
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.S)
    text = re.sub(r"/\*.*?\*/", "@", text, flags=re.S)
    text = re.sub(r"^#(?!define \w+ ).*", "", text, flags=re.M)
    pattern = r"^(@\n)?(#define .*|\w[^;{]*(?:\{[^}]*\}[^;]*)?;)"
    return [(" ".join(found[2].replace("@", "").split()), bool(found[1])) for found in re.finditer(pattern, text, re.M)]


def fields(body):
    for declaration in body.split(";")[:-1]:
        kind, names = re.fullmatch(r" *((?:const )?\w+) (.*)", declaration).groups()
        for declarator in names.split(", "):
            yield f"{kind} {declarator}", re.search(r"\w+", declarator)[0]


def facts(statement):
    """Gives lines as the arguments of printf, since only the compiler knows values and offsets."""
    if enum := re.fullmatch(r"enum \{(.*)\};", statement):
        for name in re.findall(r"(?:^|,) *(\w+)", enum[1]):
            yield f'"{name} = %d", {name}'
    elif struct := re.fullmatch(r"typedef struct (\w+) \{(.*)\} \1;", statement):
        name = struct[1]
        yield f'"struct {name}: size %zu, alignment %zu", sizeof({name}), _Alignof({name})'
        for declaration, field in fields(struct[2]):
            if field != "reserved":
                yield f'"struct {name}: {declaration} at %zu", offsetof({name}, {field})'
    elif alias := re.fullmatch(r"typedef (\w+) (.*);", statement):
        yield from (f'"typedef {alias[1]} {name};"' for name in alias[2].split(", "))
    else:
        yield f'"{statement}"'


def describe_header(header, folder):
    prints = "".join(f'printf({fact}); puts("");\n' for statement, _ in statements(header) for fact in facts(statement))
    program = f"{header}\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    subprocess.run(["cc", "-xc", "-", "-o", folder / "describe"], input=program, text=True, check=True)
    return subprocess.check_output([folder / "describe"], text=True).splitlines()


def symbols(library):
    return subprocess.check_output(["nm", "--dynamic", "--defined-only", "--format=just-symbols", library], text=True).split()
