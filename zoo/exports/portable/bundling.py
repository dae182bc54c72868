"""Copies some of our functions, and all that they use, into one file that stands alone."""

import ast
import functools
import importlib
import inspect
import symtable
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def bundle(functions: Iterable[Callable[..., Any]]) -> str:
    """They may use NumPy, the standard library, and what other modules define at their top."""
    imports: set[str] = set()
    owners: dict[str, str] = {}
    pieces: list[str] = []

    def add(module: str, name: str) -> None:
        if (statement := _definitions(module).get(name)) is None:
            return  # a built-in
        if isinstance(statement, ast.Import | ast.ImportFrom):
            source = getattr(statement, "module", None) or statement.names[0].name
            if source.partition(".")[0] in (*sys.stdlib_module_names, "numpy"):
                imports.add(ast.unparse(statement))
            elif isinstance(statement, ast.ImportFrom) and name in _definitions(source):
                add(source, name)
            else:
                raise ValueError(f"its client would need {source}, which {module} imports")
        elif name not in owners:
            owners.update(dict.fromkeys(_bound_by(statement), module))
            text = _text_of(statement, module)
            for used in sorted(_globals_in(symtable.symtable(text, module, "exec"))):
                add(module, used)
            pieces.append(text)
        elif owners[name] != module:
            raise ValueError(f"its client would have {name} of both {module} and {owners[name]}")

    for function in functions:
        add(function.__module__, function.__name__)
    in_order = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n\n\n".join(["\n".join(in_order), *pieces]) + "\n"


@functools.cache
def _lines(module: str) -> list[str]:
    return inspect.getsource(importlib.import_module(module)).split("\n")


@functools.cache
def _definitions(module: str) -> dict[str, ast.stmt]:
    """By the name that each binds. An import of several names becomes one for each."""
    found: dict[str, ast.stmt] = {}
    for statement in ast.parse("\n".join(_lines(module))).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                found[alias.asname or alias.name] = type(statement)(
                    **{**vars(statement), "names": [alias]}
                )
        else:
            found |= dict.fromkeys(_bound_by(statement), statement)
    return found


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _text_of(statement: ast.stmt, module: str) -> str:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return "\n".join(_lines(module)[first - 1 : statement.end_lineno])


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for inner in scope.get_children():
        yield from _globals_in(inner)
