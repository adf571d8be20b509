#!/usr/bin/env bash
# Runs the container tests on the oldest supported release of each library, in .venv-oldest.
# It uses the module that test.sh built. Those releases have wheels for Python 3.10 and 3.11 only;
# set PYTHON to one of them.
VENV=.venv-oldest
source "$(dirname "$0")/environment.sh"
install_groups oldest
PYTHONPATH="$PWD/python" python -m pytest tests/containers "$@"
