import sys
from inspect import signature

import pytest
from hypothesis import settings

from tests import sharing
from tests.slow import is_slow

settings.register_profile("fnc", derandomize=True, deadline=None, database=None)
settings.load_profile("fnc")

if sys.platform == "win32":  # these need resource limits or named pipes
    _LIMITS = ("interruptions", "large_models", "refusals")
    collect_ignore = [*(f"cli/limits/test_{name}.py" for name in _LIMITS), "formats/test_saving.py"]


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if is_slow(item.nodeid.removeprefix("tests/")):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def shared_sizing(request):
    """For a module that generates the same designs many times: each is sized and audited once.

    A test that takes `monkeypatch` does its own work: it may change the compiler, or compare runs.
    """
    with pytest.MonkeyPatch.context() as patch:
        if "monkeypatch" not in signature(request.function).parameters:
            patch.setattr("fnc.compiler.accuracy.forms.size", sharing.size_once)
            patch.setattr("fnc.compiler.accuracy.forms.audit", sharing.audit_once)
        yield
