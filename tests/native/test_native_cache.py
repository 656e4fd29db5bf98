"""The compile cache, bounds checks and other processors, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

import bambi_binned

HELPER = """
from bambi_binned.native import helper

@helper
def factor():
    return {}
"""
CALLER = """
import numpy as np
from bambi_binned.factor import factor
from bambi_binned.native import Reals, Record, entry

class Table(Record):
    values: Reals

@entry
def scaled(table: Table, index: int) -> float:
    return factor() * table.values[index]

def show(index):
    print(scaled(Table(np.ones(9)[:2]), index), scaled.compiled.cache_hits)
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the compiled layers, with one entry whose helper is in another file."""
    source, copy = Path(bambi_binned.__file__).parent, tmp_path / "bambi_binned"
    for layer in "native", "latent":
        shutil.copytree(source / layer, copy / layer, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").touch()
    (copy / "factor.py").write_text(HELPER.format(2.0))
    (copy / "caller.py").write_text(CALLER)
    return copy


def run(package, code="from bambi_binned.caller import show; show(1)", **settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    environment = kept | {"PYTHONPATH": str(package.parent)} | settings
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_changed_helper_is_seen_over_a_warm_cache(package):
    assert run(package).stdout == "2.0 0\n"
    assert run(package).stdout == "2.0 1\n"
    (package / "factor.py").write_text(HELPER.format(3.0))
    assert run(package).stdout == "3.0 0\n"


def test_a_change_to_how_records_are_laid_out_is_seen_over_a_warm_cache(package):
    run(package)
    records = package / "native" / "records.py"
    records.write_text(records.read_text() + "# A later release.\n")
    assert run(package).stdout == "2.0 0\n"


FULL_DISK = """
from numba.core.caching import IndexDataCacheFile
from bambi_binned.caller import show

def fail(*arguments):
    raise OSError("No space left on device")

IndexDataCacheFile._save_data = fail
show(1)
"""


def test_an_edit_is_seen_though_its_code_could_not_be_written_and_old_files_go(package):
    run(package)
    before = set(package.glob("__pycache__/*.nb?"))
    (package / "factor.py").write_text(HELPER.format(3.0))
    assert run(package, FULL_DISK).stdout == "3.0 0\n"
    assert len(list(package.glob("__pycache__/*.nbi"))) == 2, "The index should have been written."
    assert run(package).stdout == "3.0 0\n"
    after = set(package.glob("__pycache__/*.nb?"))
    assert len(after) == len(before) == 2
    assert not after & before


def test_code_is_compiled_where_no_folder_can_be_written(package):
    # A file in the place of a folder stops even the superuser.
    blocked = package / "__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)).stdout == "2.0 0\n"


def test_bounds_checks_catch_an_index_past_a_field_even_over_a_warm_cache(package):
    run(package)
    code = "from bambi_binned.caller import show; show(2)"
    assert "IndexError" in run(package, code, NUMBA_BOUNDSCHECK="1").stderr


TAILS = """
import re
import numpy as np
from scipy import stats
from bambi_binned.latent import LATENTS

z = np.linspace(-30, 30, 101)
for name, twin in {
    "normal": stats.norm.sf(z),
    "logistic": stats.logistic.sf(z),
    "weibull": stats.gumbel_l.sf(z),
    "singhmaddala": stats.burr12.sf(np.exp(z), 1, np.e),
}.items():
    shape = LATENTS[name].shape
    np.testing.assert_allclose(shape.tails(z, 1.0, 0.0)[1], twin, rtol=1e-12, atol=1e-300)
    print(bool(re.search(r"fmul.* x double>", shape.passes.tails.compiled.inspect_llvm())))
"""


def test_the_common_tails_are_right_without_any_special_instructions(package):
    assert len(run(package, TAILS, NUMBA_CPU_NAME="generic").stdout.split()) == 4


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="needs AVX2")
def test_they_are_vectorised_without_avx_512(package):
    settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    assert run(package, TAILS, **settings).stdout.split() == ["True"] * 4
