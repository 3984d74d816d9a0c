"""The only way for a test to be tried again: a time or a share of samples that lies outside its range.

A virtual machine that stalls moves its clocks and drops its timer's ticks. A miss is only noted, so the
test's assertions all run in every try, and the first that fails ends the test.
"""
import functools
import tempfile
import warnings
from pathlib import Path

import pytest

TRIES = 3
_misses = None


def between(low, measured, high, what):
    assert low < high, "an exact value needs a plain assert"
    assert _misses is not None, "a tolerance needs @tolerance.retried"
    if not low <= measured <= high:
        _misses.append(f"{what} is {measured}, outside {low} to {high}")


def near(measured, expected, margin, what):
    between(expected - margin, measured, expected + margin, what)


def _misses_of(test, arguments):
    global _misses
    _misses = []
    try:
        test(**arguments)
        return "; ".join(_misses)
    finally:
        _misses = None


def retried(test):
    """Each try has an empty tmp_path."""
    @functools.wraps(test)
    def measure(**arguments):
        for tries_left in reversed(range(TRIES)):
            misses = _misses_of(test, arguments)
            if not misses:
                return
            if not tries_left:
                pytest.fail(f"in the last of {TRIES} tries, {misses}")
            warnings.warn(f"measuring again, since {misses}")
            if "tmp_path" in arguments:
                arguments["tmp_path"] = Path(tempfile.mkdtemp(dir=arguments["tmp_path"].parent))

    return pytest.mark.retried(measure)
