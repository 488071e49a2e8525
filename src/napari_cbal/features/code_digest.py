"""A checksum of a function and all that it uses, which is the same in every process.

Pickle-based checksums will not do: they know an importable function only by its name.
"""

import copyreg
import dis
import hashlib
import logging
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

logger = logging.getLogger(__name__)

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
_WRAPPERS: tuple[Any, ...] = (staticmethod, classmethod, type(cache(len)), Dispatcher)
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def code_digest(function: object) -> str:
    """It follows the user's own code, and the values that this refers to, up to libraries."""
    try:
        return _Walk().digest(function).hex()[:16]
    except Exception as error:  # Objects refuse to show their state in many ways.
        logger.warning(
            "The feature function uses something that cannot be compared between runs (%s), so "
            "its features are extracted afresh each time that it is passed.",
            error,
        )
        return uuid.uuid4().hex[:16]


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, bytes]] = {}  # Holding an object keeps its id unique.

    def digest(self, thing: Any) -> bytes:
        if thing is None or thing is ... or type(thing) in (bool, int, float, complex, str):
            return hashlib.sha256(ascii(thing).encode()).digest()
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, b"cycle"
            digest = hashlib.sha256(type(thing).__qualname__.encode())
            if type(thing) in (bytes, bytearray):
                digest.update(thing)
            else:
                unordered = isinstance(thing, set | frozenset)
                parts = list(map(self.digest, thing if unordered else _parts(thing)))
                digest.update(b"".join(sorted(parts) if unordered else parts))
            self._seen[id(thing)] = thing, digest.digest()
        return self._seen[id(thing)][1]


def _parts(thing: Any) -> Iterable[object]:
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) is dict:
        return thing.items()
    if isinstance(thing, FunctionType):
        return _function_parts(thing)
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable
    if isinstance(thing, ModuleType):
        return (thing.__name__,)
    if isinstance(thing, type):
        if _is_library(sys.modules.get(thing.__module__)):
            return thing.__module__, thing.__qualname__
        return *thing.__bases__, *(p for p in vars(thing).items() if p[0] not in _BOOKKEEPING)
    if isinstance(thing, property):
        return (thing.fget,)
    if isinstance(thing, cached_property):
        return (thing.func,)
    if isinstance(thing, _WRAPPERS):
        return (thing.__wrapped__,)
    if hasattr(thing, "untyped_storage"):  # A torch tensor's pickle holds its address.
        values = np.ascontiguousarray(thing.detach().cpu().double())
        return str(thing.dtype), values.shape, hashlib.sha256(values.data).digest()
    reducer = copyreg.dispatch_table.get(type(thing))
    state = reducer(thing) if reducer else thing.__reduce_ex__(4)
    if isinstance(state, str):  # Known by name, as built-in functions are.
        return getattr(thing, "__module__", None), state
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _function_parts(function: FunctionType) -> Iterator[object]:
    used = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not assigned yet.
            used.append(cell.cell_contents)
    yield function.__code__, function.__defaults__, function.__kwdefaults__, used, vars(function)
    if _is_library(sys.modules.get(function.__module__)):
        yield function.__module__, function.__qualname__
        return
    steps = list(_instructions(function.__code__))
    wanted = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    found = {name: function.__globals__.get(name) for name in sorted(wanted)}
    yield found
    names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    modules = [value for value in (*used, *found.values()) if isinstance(value, ModuleType)]
    for module in modules:  # Such as `helpers.blur`. Submodules join the end of this list.
        if not _is_library(module):
            members = [vars(module).get(name) for name in names]
            yield members
            modules += [m for m in members if isinstance(m, ModuleType) and m not in modules]
    for step in steps:
        if step.opname == "IMPORT_NAME":
            yield _own_source(step.argval)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _own_source(module: str) -> bytes | None:
    """The file of a module that a function imports when it runs, unless it is a library's."""
    with suppress(ImportError, ValueError):
        spec = find_spec(module)
        if spec and spec.has_location and not str(spec.origin).startswith(_LIBRARY_FOLDERS):
            return Path(str(spec.origin)).read_bytes()
    return None


def _is_library(module: ModuleType | None) -> bool:
    if module is None:
        return False
    file = getattr(module, "__file__", None) or ""
    return module.__name__ in sys.builtin_module_names or file.startswith(_LIBRARY_FOLDERS)
