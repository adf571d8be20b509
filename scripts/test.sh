#!/usr/bin/env bash
# Runs every test, in Rust and in Python. It needs only Rust and Python, and makes .venv.
source "$(dirname "$0")/environment.sh"
install_groups test
cargo test --locked --workspace --exclude twostack-py
maturin develop --locked --release
python -m pytest "$@"
