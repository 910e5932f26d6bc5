import pytest

from sporeling import _core


@pytest.fixture
def set_threads():
    """Sets the thread count until the end of the test."""
    before = _core.num_threads()
    yield _core.set_num_threads
    _core.set_num_threads(before)
