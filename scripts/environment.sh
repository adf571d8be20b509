# Sourced by the other scripts: goes to the project's root, and defines `install_groups`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Makes and enters $VENV, which is .venv by default, and installs the named dependency groups of pyproject.toml.
install_groups() {
    [ -d "${VENV:=.venv}" ] || "${PYTHON:-python3}" -m venv "$VENV"
    source "$VENV/bin/activate"
    python -m pip install --quiet 'pip>=25.1'
    python -m pip install --quiet "${@/#/--group=}"
}
