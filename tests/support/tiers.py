"""A pytest plugin that marks each test `quick` or `slow`, and gives `--quick` the former.

A test is slow if its code, its fixtures or the helpers that they name start a process. Where that reading is
wrong, mark the test or its parameter by hand.
"""

import functools
import inspect
from types import CodeType

import pytest

_STARTS_A_PROCESS = {
    *("subprocess", "create_subprocess_exec", "Forked", "TABYARD", "async_playwright", "Launcher"),
    "open_local_host",
    "getfixturevalue",  # It may fetch any fixture.
}
_MARKS_ITS_PARAMETERS = {"database_location"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the tests that start no process.")


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: starts no Chrome, PostgreSQL, server or other process")
    config.addinivalue_line("markers", "slow: starts a process")


def pytest_itemcollected(item):
    if not (item.get_closest_marker("slow") or item.get_closest_marker("quick")):
        fixtures = [
            found[-1].func
            for name, found in item._fixtureinfo.name2fixturedefs.items()
            if name not in _MARKS_ITS_PARAMETERS
        ]
        item.add_marker("slow" if any(map(_starts_a_process, [item.function, *fixtures])) else "quick")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if _is_quick(item):
            patch.setattr("tabyard.browser.chrome.Chrome.start", _refuse_chrome)
        return (yield)


def _refuse_chrome(*_, **__):
    pytest.fail("A quick test started Chrome. Mark it with `pytest.mark.slow`.")


def _is_quick(item):
    return not item.get_closest_marker("slow")


@functools.cache
def _starts_a_process(function):
    seen, waiting = set(), [function]
    while waiting:
        if id(found := waiting.pop()) in seen:
            continue
        seen.add(id(found))
        if inspect.isclass(found) and found.__module__.startswith("tests."):
            if _STARTS_A_PROCESS & {base.__name__ for base in found.__bases__}:
                return True
            waiting += [*vars(found).values(), *found.__bases__]
        elif inspect.isroutine(found) and inspect.isfunction(found := inspect.unwrap(found)):
            # Hypothesis keeps a test's own code apart.
            found = found.hypothesis.inner_test if hasattr(found, "hypothesis") else found
            if found.__module__.startswith("tests."):
                names = _names_in(found.__code__)
                if names & _STARTS_A_PROCESS:
                    return True
                waiting += _look_up(names, found.__globals__)
    return False


def _names_in(code):
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _look_up(names, scope):
    found = [scope[name] for name in names if name in scope]
    modules = [vars(each) for each in found if inspect.ismodule(each) and each.__name__.startswith("tests.")]
    return found + [module[name] for module in modules for name in names if name in module]
