"""`sq check` for a script: whether this Python can read its files, and has what they import. Nothing of it runs."""

import ast
import importlib.util
import json
import sys
from collections.abc import Iterator


def unguarded_imports(node: ast.AST) -> Iterator[tuple[str, ast.stmt]]:
    """Inside `try` or `if`, a script may be ready for what is missing."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, node) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module, node
    elif not isinstance(node, (ast.Try, ast.If)):
        for child in ast.iter_child_nodes(node):
            yield from unguarded_imports(child)


def findings(file: str, source: str) -> Iterator[dict[str, object]]:
    try:
        compile(source, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        yield {"file": file, "line": error.lineno or 1, "column": error.offset or 1, "message": error.msg}
        return
    for name, node in unguarded_imports(ast.parse(source)):
        top = name.partition(".")[0]
        if top != "sq" and top not in sys.modules and importlib.util.find_spec(top) is None:
            yield {"file": file, "line": node.lineno, "column": node.col_offset + 1, "missing": top}


def main() -> None:
    asked = json.load(sys.stdin)
    sys.path[0] = asked["folder"]
    found = [finding for file, source in asked["files"] for finding in findings(file, source)]
    json.dump({"version": sys.version.split()[0], "executable": sys.executable, "findings": found}, sys.stdout)
