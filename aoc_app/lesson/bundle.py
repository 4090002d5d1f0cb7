"""JavaScript modules as one script, since a page opened from a file may not import any."""

import posixpath
import re
from pathlib import Path

STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_DECLARED = re.compile(r"^(?:async )?(?:function|const|class) (\w+)", re.MULTILINE)


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def bundle(*entries: str) -> str:
    """Each module keeps its own scope, and its top-level names go into `modules[path]`."""
    done: dict[str, str] = {}

    def add(path: str) -> None:
        def imported(found: re.Match[str]) -> str:
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[2]))
            add(other)
            return f'const {found[1].replace(" as ", ": ")} = modules["{other}"];'

        if path not in done:
            code = re.sub(r"^export ", "", static(path), flags=re.MULTILINE)
            names = ", ".join(_DECLARED.findall(code))
            code = _IMPORT.sub(imported, code)
            done[path] = f'modules["{path}"] = (() => {{\n{code}return {{ {names} }};\n}})();\n'

    for entry in entries:
        add(entry)
    return '"use strict";\nconst modules = {};\n' + "".join(done.values())
