import pytest

pytest.importorskip("resource", reason="This system has no resource limits.")

from benchmarks.limits import QUICK, attempt


@pytest.mark.parametrize("name", QUICK)
def test_just_under_works_and_far_over_is_refused_in_a_line_and_in_capped_memory(name):
    assert attempt(name, QUICK[name][1]).refusal is None
    assert 0 < len(attempt(name, QUICK[name][2]).refusal) < 400
