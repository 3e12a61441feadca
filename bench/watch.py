"""Runs command lines, given as JSON, and prints the time and memory that each took."""

import json
import re
import sys
import threading
import time
from pathlib import Path

from temporal_fast.cli import main


def mebibytes(field):
    return int(re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def watch(command_lines):
    unmapped = 0.0

    # The kernel keeps a peak only of all resident memory, which counts pages of mapped files too.
    def sample():
        nonlocal unmapped
        while True:
            unmapped = max(unmapped, mebibytes("RssAnon"))
            time.sleep(0.02)

    threading.Thread(target=sample, daemon=True).start()
    for words in command_lines:
        started = time.perf_counter()
        if status := main(words):
            sys.exit(status)
        seconds = time.perf_counter() - started
        yield {"seconds": seconds, "peak": mebibytes("VmHWM"), "unmapped": unmapped}


if __name__ == "__main__":
    print(json.dumps(list(watch(json.loads(sys.argv[1])))))
