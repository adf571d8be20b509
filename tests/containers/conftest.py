import dask
import pytest


@pytest.fixture(autouse=True)
def _one_thread():
    """Tiny graphs run fastest without a pool. The cluster's tests name their own scheduler."""
    with dask.config.set(scheduler="synchronous"):
        yield
