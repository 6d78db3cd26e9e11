"""The kernels' cache never runs old code, and compiling works wherever the package is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_meanshift

HELPER = """
from napari_meanshift.core.kernels import kernel
from napari_meanshift.step import STEP

@kernel(inline="always")
def add(value):
    return value + STEP
"""
ENTRY = """
from napari_meanshift import helper
from napari_meanshift.core.kernels import kernel

@kernel
def twice(value):
    return helper.add(helper.add(value))
"""
CALL = """
from napari_meanshift.core.compiler import watching_compilation
from napari_meanshift.entry import twice
stages = []
with watching_compilation(lambda *report: stages.append(report), apart={apart}):
    print(twice(0), sum(twice.stats.cache_hits.values()), len(stages))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package's core, with a kernel whose constant lies two imports away."""
    copy, source = tmp_path / "napari_meanshift", Path(napari_meanshift.__file__).parent
    shutil.copytree(source / "core", copy / "core", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in {
        "__init__": "",
        "step": "STEP = 1",
        "helper": HELPER,
        "entry": ENTRY,
    }.items():
        (copy / f"{name}.py").write_text(text)
    return copy


def call(package, apart=False, **environment):
    """The kernel's value, how often it came from the cache, and the number of reports."""
    own = {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", CALL.format(apart=apart)]
    said = subprocess.check_output(command, env=os.environ | own | environment)
    return tuple(map(int, said.split()))


def test_a_change_in_any_source_of_a_kernel_compiles_it_anew(package):
    assert [call(package), call(package)] == [(2, 0, 2), (2, 1, 0)]
    (package / "step.py").write_text("STEP = 5")
    assert call(package) == (10, 0, 2)


def test_another_process_compiles_and_this_one_only_loads(package):
    assert call(package, apart=True) == (2, 1, 2)


@pytest.mark.parametrize("apart", [False, True])
def test_without_a_writable_folder_kernels_still_compile(package, apart):
    blocked = package / "__pycache__"
    blocked.touch()  # A file in the folder's place stops root too.
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "cache"))
    assert call(package, apart, **places) == (2, 0, 2)
