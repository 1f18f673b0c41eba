"""A signature for each text: a row of bits, in which every run of four bytes of the text has set one.

A text whose row lacks the bit of a run cannot hold that run. Rows have one to two bits for each byte of their text,
and those of one length lie end to end, so that one slice takes the same byte from them all.
"""

import functools
import operator
import sys
from collections.abc import Iterator

from echo_storage.text.needs import AllOf, AnyOf, Needs, folded

RUN_BYTES = 4
_MULTIPLIER = 0x9E3779B1  # The top bits of the product depend on all four bytes.
_HASH_BITS = 32
_MIN_ROW_BITS = 256
_RUNS_AT_ONCE = 1 << 15
_MAX_RUNS = 64  # Of one needed text. More would rule out no more.


def signature_of(text: bytes) -> bytes:
    import numpy

    text = folded(text)
    bits = max(len(text) - 1, _MIN_ROW_BITS - 1).bit_length()
    row = numpy.zeros(1 << bits, numpy.bool_)
    run_count = len(text) - RUN_BYTES + 1
    for start in range(0, run_count, _RUNS_AT_ONCE):
        count = min(run_count - start, _RUNS_AT_ONCE)
        runs = numpy.ndarray((count,), numpy.uint32, text, offset=start, strides=(1,)).copy()
        runs *= numpy.uint32(_MULTIPLIER)
        runs >>= numpy.uint32(_HASH_BITS - bits)
        row[runs.astype(numpy.intp)] = True
    return numpy.packbits(row, bitorder="little").tobytes()


def rules_out_any(needs: Needs) -> bool:
    """Whether signatures are of any use for a pattern."""
    if isinstance(needs, AllOf):
        return any(map(rules_out_any, needs.parts))
    if isinstance(needs, AnyOf):
        return all(map(rules_out_any, needs.choices))
    return len(needs) >= RUN_BYTES


class Table:
    """The rows of one length, with the key of each one's file. A free row has None."""

    def __init__(self, row_bytes: int, rows: bytes | memoryview = b"", keys: list[str | None] | None = None) -> None:
        self.row_bytes = row_bytes
        self.rows = bytearray(rows)
        self.keys = keys or []
        self._free = [number for number, key in enumerate(self.keys) if key is None]

    def add(self, key: str, row: bytes) -> int:
        if not self._free:
            self.rows += row
            self.keys.append(key)
            return len(self.keys) - 1
        number = self._free.pop()
        self._write(number, row)
        self.keys[number] = key
        return number

    def remove(self, number: int) -> None:
        self._write(number, bytes(self.row_bytes))
        self.keys[number] = None
        self._free.append(number)

    def may_match(self, needs: Needs) -> Iterator[str]:
        count = len(self.keys)
        everything = int.from_bytes(b"\1" * count)
        answers = self._test(needs, everything).to_bytes(count)
        number = answers.find(1)
        while number >= 0:
            if (key := self.keys[number]) is not None:
                yield key
            number = answers.find(1, number + 1)

    def _test(self, needs: Needs, candidates: int) -> int:
        """Those of the candidates that may hold what is needed. Each row is one byte of the numbers, 1 or 0."""
        if isinstance(needs, AnyOf):
            return functools.reduce(operator.or_, (self._test(choice, candidates) for choice in needs.choices))
        if isinstance(needs, AllOf):
            for part in needs.parts:
                candidates = self._test(part, candidates)
            return candidates
        shift = _HASH_BITS - (8 * self.row_bytes - 1).bit_length()
        for start in range(min(len(needs) - RUN_BYTES + 1, _MAX_RUNS)):
            if not candidates:
                break
            run = int.from_bytes(needs[start : start + RUN_BYTES], sys.byteorder)
            byte, bit = divmod((run * _MULTIPLIER) % (1 << _HASH_BITS) >> shift, 8)
            candidates &= int.from_bytes(self.rows[byte :: self.row_bytes]) >> bit
        return candidates

    def _write(self, number: int, row: bytes) -> None:
        self.rows[number * self.row_bytes : (number + 1) * self.row_bytes] = row
