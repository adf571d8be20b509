"""The oldest release of each optional library that works with this package."""

import re
import sys

OLDEST = {
    "dask": "2025.2.0",
    "pandas": "2.1.0",
    "polars": "1.34.0",
    "pyarrow": "16.0.0",
    "xarray": "2025.4.0",
}


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def check(package: str) -> None:
    """Refuses a library, already imported, that is too old."""
    found = getattr(sys.modules[package], "__version__", "")
    # A build from source may have no version, or one that starts with 0+.
    is_known = found[:1].isdigit() and not found.startswith("0+")
    if package in OLDEST and is_known and _release(found) < _release(OLDEST[package]):
        raise ImportError(
            f"twostack needs {package} {OLDEST[package]} or later, but {found} is installed; "
            f"upgrade it with pip install --upgrade {package}"
        )
