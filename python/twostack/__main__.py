"""The `twostack` command, as the wheel installs it."""

import signal
import sys

from . import _native


def main() -> int:
    # The command sets its own handler, and Python's would raise once it has returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.cli(["twostack", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
