#!/usr/bin/env bash
# Checks format, lints and types.
source "$(dirname "$0")/environment.sh"
install_groups test lint
for manifest in Cargo.toml bench/queues/Cargo.toml; do
    cargo fmt --manifest-path "$manifest" --all --check
    cargo clippy --manifest-path "$manifest" --locked --workspace --all-targets -- -D warnings
done
ruff format --check
ruff check
mypy
