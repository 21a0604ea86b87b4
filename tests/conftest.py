import pytest
from hypothesis import settings

from tests.slow import is_slow

settings.register_profile("fnc", derandomize=True, deadline=None, database=None)
settings.load_profile("fnc")


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if is_slow(item.nodeid.removeprefix("tests/")):
            item.add_marker(pytest.mark.slow)
