import io
import tempfile
import tracemalloc
from datetime import date
from decimal import Decimal

from echo_storage.tables import job
from echo_storage.tables.protocol import Answer, read_answer, write_answer


def test_a_large_answer_is_written_without_being_held_again():
    answer = Answer(["a"], [["字" * 1000]] * 2000, bundle_bytes=[0])
    with tempfile.TemporaryFile() as output:
        tracemalloc.start()
        write_answer(answer, output)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < output.tell() / 4
        output.seek(0)
        assert read_answer(output).rows == answer.rows


def test_a_value_too_large_to_write_is_blamed_on_the_result():
    class Huge:
        def __str__(self):
            raise MemoryError

    job._hand_over(Answer(["a"], [[1]] * 100 + [[Huge()]], bundle_bytes=[7]), output := io.BytesIO())
    output.seek(0)
    answer = read_answer(output)
    assert answer.is_past_limit and "too large" in answer.error and not answer.rows and answer.bundle_bytes == [7]


def test_a_map_keeps_its_keys_whatever_they_are():
    rows = [[{date(2024, 1, 3): 2}, {Decimal("1.50"): [{7: b"x"}]}, {"\0type": "decimal"}]]
    write_answer(Answer(["a", "b", "c"], rows), output := io.BytesIO())
    output.seek(0)
    assert read_answer(output).rows == rows
