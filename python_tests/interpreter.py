"""Makes Triton's interpreter several times faster, without changing what it computes."""

import functools
import importlib.util
import os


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
