"""The benchmarks need research data to run, but a rename must not break them unseen."""

import importlib
import pkgutil

import pytest

import benchmarks
import scripts

MODULES = [
    module.name
    for package in (benchmarks, scripts)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]


@pytest.mark.parametrize("name", MODULES)
def test_it_imports_and_says_what_it_is_for(name):
    assert importlib.import_module(name).__doc__
