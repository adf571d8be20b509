#!/usr/bin/env bash
# Builds the package and runs the benchmarks that the arguments name; see --help.
source "$(dirname "$0")/environment.sh"
install_groups test bench
maturin develop --locked --release --quiet >&2
python bench/run.py "$@"
