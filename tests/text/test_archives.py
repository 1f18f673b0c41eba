import gzip
import io
import struct
import zlib

import pytest

from echo_storage import CorruptError, LimitError
from echo_storage.config.settings import Text
from echo_storage.text.archives import content_of, list_archive
from tests.archives import tarred, zipped


def listed(data, **limits):
    return list_archive(io.BytesIO(data), "a.zip", Text().encodings, **limits)


def names(data):
    return [entry.name for entry in listed(data).entries]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("报告.txt", "gbk"),
        ("销售数据/第一季度.xlsx", "gbk"),
        ("資料/誠信報告.txt", "gbk"),  # The second byte of 誠 is a backslash's.
        ("報告/會議記錄.txt", "big5"),
        ("資料/見積表.xlsx", "cp932"),
        ("Übersicht/Größe.txt", "cp850"),
        ("Отчёт/договор.doc", "cp866"),
        ("资料/报告.txt", "utf-8"),
    ],
)
def test_names_that_a_zip_does_not_say_the_encoding_of(name, encoding):
    assert names(zipped({name.encode(encoding): b"x"})) == [name]


def test_names_from_windows_that_only_happen_to_be_valid_utf8():
    assert names(zipped({"图片/1.jpg".encode("gbk"): b""}, create_system=0)) == ["图片/1.jpg"]
    assert names(zipped({"图片/1.jpg".encode(): b""}, create_system=0)) == ["图片/1.jpg"]
    assert names(zipped({"é.jpg".encode(): b""}, create_system=3)) == ["é.jpg"]


def test_flagged_names_beside_unflagged_ones_and_backslashes():
    assert names(zipped({"é😀.txt": b"", "资料\\合同.doc".encode("gbk"): b""})) == ["é😀.txt", "资料/合同.doc"]


def test_accents_from_macos_are_composed():
    assert names(zipped({"cafe\u0301.txt".encode(): b""})) == names(tarred({"cafe\u0301.txt": b""})) == ["caf\xe9.txt"]


def test_the_unicode_name_that_winrar_adds_counts_only_if_it_belongs():
    def with_field(checksum):
        field = struct.pack("<BI", 1, checksum) + "한글.txt".encode()
        return zipped({b"__.txt": b""}, extra=struct.pack("<HH", 0x7075, len(field)) + field)

    assert names(with_field(zlib.crc32(b"__.txt"))) == ["한글.txt"]
    assert names(with_field(1)) == ["__.txt"]


def test_a_tar_with_names_in_gbk():
    assert names(tarred({"销售/报告.txt": b""}, encoding="gbk")) == ["销售/报告.txt"]


@pytest.mark.parametrize("data", [b"", b"text " * 200, gzip.compress(b"a log", mtime=0), b"Rar!\x1a\x07\0"])
def test_other_files_are_no_archives(data):
    assert listed(data) is None


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_listing_says_when_it_stops(pack):
    data = pack({"a": b"12", "b/": b"", "c": b"345"})
    assert listed(data, max_entries=3).complete
    short = listed(data, max_entries=2)
    assert not short.complete
    assert [(entry.size, entry.is_folder) for entry in short.entries] == [(2, False), (0, True)]


def test_a_tar_is_not_unpacked_far_to_list_it():
    cut_short = tarred({"a": bytes(5000), "b": b""}, compression="")[:600]
    listing = listed(cut_short, max_bytes=4999)
    assert ([entry.name for entry in listing.entries], listing.complete) == (["a"], False)


def test_headers_are_not_read_at_the_size_that_they_claim():
    with pytest.raises(LimitError, match="too long"):
        listed(tarred({"n" * 100_000: b""}))
    with pytest.raises(LimitError, match="too many entries"):
        listed(zipped({f"{number:060000}": b"" for number in range(80)}))


@pytest.mark.parametrize("end", [700, 1024, 1100])
def test_a_tar_that_is_cut_short_is_damaged_even_between_entries(end):
    with pytest.raises(CorruptError, match="damaged or incomplete"):
        listed(tarred({"a": b"1", "b": b"2"}, compression="")[:end])


@pytest.mark.parametrize("data", [zipped({"a": b"content " * 20}), tarred({"a": b"content " * 20})], ids=["zip", "tgz"])
def test_any_flipped_byte_gives_the_right_content_or_a_clear_error(data):
    refused = 0
    for index in range(len(data)):
        try:
            listing = listed(data[:index] + bytes([data[index] ^ 0x55]) + data[index + 1 :])
            for entry in listing.entries if listing else ():
                if entry.kind == "file":
                    assert b"".join(content_of(entry, "a.zip")) == b"content " * 20
        except (CorruptError, LimitError):
            refused += 1
    assert refused > 20
