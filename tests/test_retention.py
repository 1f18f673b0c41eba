from hypothesis import given
from hypothesis import strategies as st

from echo_storage import AccessDeniedError, ConflictError, NotFoundError, SweepReport
from echo_storage.retention import Candidate, Eviction, evict, plan_eviction
from tests.eviction import taken_at_a_cap

small = st.integers(0, 20)


@given(st.lists(st.tuples(small, small, st.booleans())), small, st.integers(0, 100))
def test_the_plan_takes_the_expired_then_the_oldest_and_no_more(rows, cutoff, cap):
    candidates = [Candidate(str(index), *row) for index, row in enumerate(rows)]
    plan = plan_eviction(candidates, cutoff=cutoff, max_bytes=cap)
    kept = [each for each in candidates if each not in plan]
    for_the_cap = [each for each in plan if each.modified >= cutoff]
    size = sum(each.size for each in kept)
    assert all(each.modified >= cutoff for each in kept)
    assert size <= cap or all(each.spared for each in kept)
    assert not any(each.spared for each in for_the_cap)
    if for_the_cap:
        assert size + for_the_cap[-1].size > cap
        assert all(each.spared or each.modified >= for_the_cap[-1].modified for each in kept)
    assert plan_eviction(kept, cutoff=cutoff, max_bytes=cap) == []


def test_one_failure_does_not_stop_the_rest():
    failures = {"denied": AccessDeniedError("No."), "gone": NotFoundError(), "changed": ConflictError()}

    def remove(each):
        if each.key in failures:
            raise failures[each.key]

    candidates = [Candidate(key, 10, 0) for key in [*failures, "plain"]]
    assert evict(candidates, remove, dry_run=False, cutoff=1) == SweepReport(("plain",), 10, 20, ("No.",))


def test_a_cap_takes_lower_ranks_first_and_age_takes_any():
    candidates = [
        Candidate("expired", 1, 0, rank=9),
        Candidate("old but high", 1, 1, rank=1),
        Candidate("new", 1, 3),
        Candidate("old", 1, 2),
    ]
    plans = [[each.key for each in plan_eviction(candidates, cutoff=1, max_bytes=cap)] for cap in (3, 2, 0)]
    assert plans == [["expired"], ["expired", "old"], ["expired", "old", "new", "old but high"]]


@given(st.lists(st.tuples(small, st.booleans(), st.sampled_from("abcd"))), st.integers(0, 5), st.integers(0, 100))
def test_a_total_cap_takes_from_whoever_holds_most(rows, cutoff, cap):
    candidates = [
        Candidate(str(age), size, age, spared, holder=holder) for age, (size, spared, holder) in enumerate(rows)
    ]
    staying = {each.key: (each.holder, each.size) for each in candidates[cutoff:]}
    expected = [each.key for each in candidates[:cutoff]]
    expected += taken_at_a_cap(staying, cap, spared={each.key for each in candidates if each.spared})
    eviction = Eviction(lambda batch: {}, dry_run=False)
    eviction.expire(candidates, cutoff)
    eviction.hold_cap(lambda: candidates, cutoff=cutoff, max_bytes=cap)
    report = eviction.report()
    assert list(report.deleted) == expected
    assert report.kept_bytes == sum(each.size for each in candidates if each.key not in expected)


def test_batches_are_removed_while_the_listing_goes_on():
    removed = []

    def listing():
        for number in range(2500):
            assert len(removed) == number // 1000 * 1000
            yield Candidate(str(number), 1, 0)

    eviction = Eviction(lambda batch: removed.extend(batch) or {}, dry_run=False)
    eviction.expire(listing(), cutoff=1)
    assert eviction.report().freed_bytes == len(removed) == 2500
