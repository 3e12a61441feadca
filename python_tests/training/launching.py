"""Real processes for the tests that kill one or need two."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
_LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
}


def python(*arguments):
    """Runs Python from the repository root, to its end."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, encoding="utf-8", timeout=600
    )


def torchrun(module, *arguments):
    """Runs `module` in two processes that meet on the loopback interface."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return python("-m", "torch.distributed.run", *launch, "-m", module, *arguments)


@contextlib.contextmanager
def started(*arguments):
    """A running Python with pipes for its three streams; it is killed if it outlives the block."""
    command = [sys.executable, *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A shell's background job ignores Ctrl-C, and a child would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, cwd=ROOT, env=ENVIRONMENT, **pipes)
    finally:
        signal.signal(signal.SIGINT, inherited)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    """Waits for `condition` to hold while `process` runs."""
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None, process.stderr.read().decode()
        assert time.monotonic() < deadline, "the process made no progress"
        time.sleep(0.01)
