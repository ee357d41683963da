"""JIT decorators for functions that do not allocate, and the notice of a first compilation."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

log = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}  # no reference counting

jit_helper = register_jitable(**_OPTIONS)
"""Compiles a function that is called from a kernel."""
jit_inline = register_jitable(forceinline=True, **_OPTIONS)
"""Like `jit_helper`, with forced inlining where call overhead would dominate."""
jit_expand = register_jitable(inline="always", **_OPTIONS)
"""For a large function with one call site: it is compiled only as part of its caller."""


@cache
def _hash_compiled_sources(directory: Path) -> int:
    sources = (path.read_bytes() for path in sorted(directory.glob("*.py")))
    return zlib.crc32(b"".join(source for source in sources if b"@jit_" in source))


class _KernelCache(FunctionCache):
    """Numba's disk cache, with faster loading and stricter invalidation."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Also depend on the helpers in the kernel's directory. Numba checks only its own file."""
        directory = Path(self._py_func.__code__.co_filename).parent
        return *super()._index_key(sig, codegen), _hash_compiled_sources(directory)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Skip `target_context.refresh()`, a third of start-up, which only a compilation needs."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` at its first call from Python, and cache the machine code on disk."""
    options: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
    dispatcher: Any = njit(**options)(function)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


class _CompilationNotice(event.Listener):
    """Logs once per process why it is slow, if any of this package's functions is compiled."""

    has_logged = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("seaken.") and not self.has_logged:
            self.has_logged = True
            log.info("compiling for this machine; later runs reuse the result")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
