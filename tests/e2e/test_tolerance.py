"""A retry forgives a tolerance, and nothing else."""
import pytest

import tolerance

pytestmark = pytest.mark.filterwarnings("ignore:measuring again")


def run_tries(tries, folder):
    """Each try takes a time that should be near 10, and a count that must be 1."""
    @tolerance.retried
    def test(tmp_path):
        time, count = tries.pop(0)
        (tmp_path / "recording").mkdir()
        tolerance.near(time, 10, 1, "the time")
        assert count == 1

    test(tmp_path=folder)


def test_a_miss_is_measured_again_and_reported(tmp_path):
    tries = [(12, 1), (10, 1), (10, 1)]
    with pytest.warns(match="the time is 12, outside 9 to 11"):
        run_tries(tries, tmp_path)
    assert len(tries) == 1


def test_three_misses_fail(tmp_path):
    with pytest.raises(pytest.fail.Exception, match="the time is 8"):
        run_tries([(12, 1), (float("nan"), 1), (8, 1), (10, 1)], tmp_path)


@pytest.mark.parametrize("time", [10, 12])
def test_an_assertion_gets_one_try_even_after_a_miss(tmp_path, time):
    with pytest.raises(AssertionError, match="0 == 1"):
        run_tries([(time, 0), (10, 1)], tmp_path)


def test_an_exact_value_cannot_pose_as_a_tolerance():
    with pytest.raises(AssertionError, match="plain assert"):
        tolerance.near(1, 1, 0, "the count")


def test_a_miss_cannot_go_unnoticed():
    with pytest.raises(AssertionError, match="needs @tolerance.retried"):
        tolerance.near(12, 10, 1, "the time")
