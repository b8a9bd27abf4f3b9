"""Cached machine code is renewed when anything in it changes, and is never a reason to fail."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from ad_classic.compiling import kernel

FILES = {
    "kernels.py": """
from ad_classic.compiling import helper, kernel
import parts
from parts import TABLE, by_intrinsic, scaled

@kernel
def total(x):
    return scaled(x) + parts.OFFSET + TABLE[1000] + by_intrinsic() + defined_below()

@helper
def defined_below():
    return 0
""",
    "parts.py": """
import numba.extending
import numpy as np
from ad_classic.compiling import inlined
from inner import doubled

OFFSET = 100
TABLE = np.zeros(2001)
TABLE[1000] = 1000
UNUSED = 1

@inlined
def scaled(x, plus=10):
    return doubled(x) + plus

class Writer:
    def value(self):
        return 10000

def ask(writer):
    return writer.value()

def constant():
    return ask(Writer())

@numba.extending.intrinsic
def by_intrinsic(_):
    return numba.int64(), lambda context, *_: context.get_constant(numba.int64, constant())
""",
    "inner.py": """
import numba

FACTOR = 2

@numba.njit(fastmath={"contract", "reassoc"})
def doubled(x):
    return FACTOR * x
""",
}
TOTAL = 11112


class Project:
    """Three modules on disk. Each ``run`` imports them afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        for name, source in FILES.items():
            (folder / name).write_text(source)

    def edit(self, name, old, new):
        assert old in FILES[name]
        (self.folder / name).write_text(FILES[name].replace(old, new))

    def run(self, x=1):
        """The kernel's result, and whether it came from the cache."""
        try:
            total = __import__("kernels").total
            return total(x), bool(total.stats.cache_hits)
        finally:
            for name in FILES:
                sys.modules.pop(name[:-3], None)

    def cached(self, ending):
        return sorted(self.folder.glob(f"cache/*/*{ending}"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.syspath_prepend(str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return project


@pytest.mark.parametrize(
    ("file", "old", "new", "gain"),
    [
        ("inner.py", "FACTOR * x", "FACTOR * x + 1", 1),
        ("inner.py", "FACTOR = 2", "FACTOR = 5", 3),
        ("inner.py", ', "reassoc"', "", 0),
        ("parts.py", "plus=10", "plus=20", 10),
        ("parts.py", "OFFSET = 100", "OFFSET = 200", 100),
        ("parts.py", "] = 1000", "] = 2000", 1000),
        ("parts.py", "return 10000", "return 20000", 10000),
    ],
)
def test_a_change_in_another_file_renews_the_code(project, file, old, new, gain):
    assert project.run() == (TOTAL, False)
    project.edit(file, old, new)
    assert [project.run(), project.run()] == [(TOTAL + gain, False), (TOTAL + gain, True)]
    assert len(project.cached(".nbc")) == len(project.cached(".nbi")) == 1


def test_a_change_to_what_the_kernel_does_not_use_keeps_the_code(project):
    project.run()
    project.edit("parts.py", "UNUSED = 1", "UNUSED = 2\n\n\n")
    assert project.run() == (TOTAL, True)


def flip_a_byte_of_machine_code(data):
    place = len(data) // 8
    return data[:place] + bytes([data[place] ^ 255]) + data[place + 1 :]


@pytest.mark.parametrize("ending", [".nbi", ".nbc", ".sum"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"junk"])
def test_a_damaged_file_is_replaced(project, ending, damage):
    project.run()
    (file,) = project.cached(ending)
    file.write_bytes(damage(file.read_bytes()))
    assert [project.run(), project.run()] == [(TOTAL, False), (TOTAL, True)]


def test_damage_that_numba_would_load_is_noticed(project):
    project.run()
    (file,) = project.cached(".nbc")
    file.write_bytes(flip_a_byte_of_machine_code(file.read_bytes()))
    assert project.run() == (TOTAL, False)


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_file_that_can_be_neither_read_nor_removed_is_avoided(project, ending):
    project.run()
    (file,) = project.cached(ending)
    file.unlink()
    file.mkdir()  # stops even root, whom permissions would not
    assert project.run() == (TOTAL, False)


def test_code_under_the_name_of_another_signature_is_not_run(project):
    project.run(1), project.run(0.5)
    for ending in (".nbc", ".sum"):
        for_integers, for_floats = project.cached(ending)
        for_floats.write_bytes(for_integers.read_bytes())
    assert project.run(0.5)[0] == TOTAL - 1


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_full_disk_is_not_fatal(project, monkeypatch, is_damaged):
    if is_damaged:
        project.run()
        project.cached(".nbi")[0].write_bytes(b"junk")

    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert project.run() == (TOTAL, False)
    assert not project.cached(".nbc")


def test_the_code_is_found_by_a_process_with_other_hashes(project):
    script = "from kernels import total; print(total(1), len(total.stats.cache_hits))"
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=project.folder,
            env=dict(os.environ, PYTHONHASHSEED=seed),
        ).split()[1]
        for seed in ("1", "3")
    ]
    assert printed == [b"0", b"1"]


def test_a_kernel_may_call_a_cached_kernel_and_raise_its_own_errors(project):
    project.run()
    total = __import__("kernels").total
    for name in FILES:
        del sys.modules[name[:-3]]

    @kernel
    def count_and_fail(calls):
        calls[0] += total(len(calls))
        raise OSError("mine")

    calls = np.zeros(1)
    with pytest.raises(OSError, match="mine"):
        count_and_fail(calls)
    assert calls[0] == TOTAL
    assert total.stats.cache_hits
    with pytest.raises(numba.TypingError):
        count_and_fail("no array")
