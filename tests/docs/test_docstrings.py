"""Every public function, class and method of `Bins` has an example, and it runs by itself."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest

import bambi_binned as bb

PUBLIC = {name: getattr(bb, name) for name in bb.__all__} | {
    f"Bins.{name}": method
    for name, method in inspect.getmembers(bb.Bins, inspect.isroutine)
    if not name.startswith("_")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_in_a_docstring_runs(name):
    docstring = PUBLIC[name].__doc__ or ""
    test = doctest.DocTestParser().get_doctest(docstring, {}, name, filename=None, lineno=0)
    assert "Examples" in docstring
    assert any(name.split(".")[-1] in example.source for example in test.examples)

    report = []
    results = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    plt.close("all")
    assert not results.failed, "".join(report)


def test_the_package_exports_every_public_name():
    defined = {name for name, value in vars(bb).items() if callable(value)}
    assert defined == set(bb.__all__)
