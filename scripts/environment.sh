# Sourced by the other scripts: goes to the project's root, and defines `install_groups`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Makes and enters .venv, and installs the named dependency groups of pyproject.toml.
install_groups() {
    [ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
    source .venv/bin/activate
    python -m pip install --quiet 'pip>=25.1'
    python -m pip install --quiet "${@/#/--group=}"
}
