"""Patches to Triton's interpreter, which do not change what it computes."""

import functools
import importlib.util
import os
from importlib.metadata import version


def mend_old_interpreter():
    """Triton 3.6 calls `int` on arrays of one element, which NumPy refuses from 2.4 on."""
    if not importlib.util.find_spec("triton") or not version("triton").startswith("3.6."):
        return
    from triton.runtime import interpreter

    patch_tensor = interpreter._patch_lang_tensor

    def patch_index_too(tensor, scope):
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_index_too


@functools.cache
def patch_once_per_launch():
    """The interpreter patches `triton.language` anew at every call of a device function."""
    if os.environ.get("TRITON_INTERPRET") != "1" or not importlib.util.find_spec("triton"):
        return
    from triton.runtime import interpreter

    if not hasattr(interpreter, "_patch_lang"):
        return
    patch, launch, patched = interpreter._patch_lang, interpreter.GridExecutor.__call__, {}

    def patch_once(function):
        if function.__module__ not in patched:
            patched[function.__module__] = patch(function)
        return patched[function.__module__]

    def launch_afresh(*arguments, **keywords):
        patched.clear()
        return launch(*arguments, **keywords)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh
