"""`python -m temporal_fast` is the `temporal-fast` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
