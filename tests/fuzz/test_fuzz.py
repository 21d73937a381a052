"""A short, seeded run of each fuzzer. Without the fuzz build's coverage it mutates the samples blindly."""

import pytest

from fuzz import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_samples_are_read_or_refused(target, tmp_path):
    done = fuzz(target, tmp_path / "corpus", "-seed=1", "-runs=10000", "-keep_seed=1")
    assert done.returncode == 0 and "Done 10000 runs" in done.stderr, done.stderr[-8000:]
