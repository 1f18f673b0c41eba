"""Small documents for the readers' tests, and their text."""

import gzip
import io
import struct
from pathlib import Path

from echo_storage.text.documents import formats
from echo_storage.text.documents.reading import work
from echo_storage.text.source import converted_text
from tests.documents import zipped

OOXML = "http://schemas.openxmlformats.org"
LINKS = f"{OOXML}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="{OOXML}/wordprocessingml/2006/main" xmlns:m="{OOXML}/officeDocument/2006/math" xmlns:r="{LINKS}" '
    f'xmlns:a="{OOXML}/drawingml/2006/main" xmlns:c="{OOXML}/drawingml/2006/chart" '
    f'xmlns:dgm="{OOXML}/drawingml/2006/diagram" xmlns:p="{OOXML}/presentationml/2006/main"'
)


def shown(name, data):
    """A document's text, read in this process."""
    extension = Path(name).suffix
    kind = formats.format_of(io.BytesIO(data), extension) or formats.source_format_of(data, extension)
    work([io.BytesIO(data)], {"format": kind}, output := io.BytesIO())
    return b"".join(converted_text(output, name).blocks()).decode()


def sample(name):
    return gzip.decompress((Path(__file__).parent / "samples" / f"{name}.gz").read_bytes())


def relationships(targets):
    """Each is named after its kind."""
    mode = {True: ' TargetMode="External"', False: ""}
    listed = "".join(
        f'<Relationship Id="{kind}" Type="{LINKS}/{kind}" Target="{target}"{mode["://" in target]}/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{listed}</Relationships>'


def docx_parts(body, links=None, **related):
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": relationships({"officeDocument": "word/document.xml"}),
        "word/document.xml": f"<w:document {NAMESPACES}><w:body>{body}</w:body></w:document>",
        "word/_rels/document.xml.rels": relationships({kind: f"{kind}.xml" for kind in related} | (links or {})),
    }
    return parts | {f"word/{kind}.xml": f"<w:{kind} {NAMESPACES}>{xml}</w:{kind}>" for kind, xml in related.items()}


def docx_text(body, links=None, **related):
    return shown("a.docx", zipped(docx_parts(body, links, **related)))


def compound(streams):
    """A compound file of small streams. A dictionary among them is a folder."""
    end = 0xFFFFFFFE
    none = 0xFFFFFFFF
    entries = [{"name": "Root Entry", "kind": 5}]
    small = bytearray()
    small_chain = []

    def chain(first, count):
        return [*range(first + 1, first + count), end]

    def add(folder, members):
        previous = None
        for name, content in members.items():
            entry = {"name": name, "kind": 1 if isinstance(content, dict) else 2}
            (previous or folder)["next" if previous else "child"] = len(entries)
            entries.append(entry)
            previous = entry
            if isinstance(content, dict):
                add(entry, content)
            else:
                padded = content + bytes(64 - len(content) % 64)
                entry.update(start=len(small_chain), size=len(content))
                small_chain.extend(chain(len(small_chain), len(padded) // 64))
                small.extend(padded)

    def sectors(data):
        return bytes(data) + bytes(-len(data) % 512)

    add(entries[0], streams)
    entries[0].update(start=1, size=len(small))
    directory = b"".join(
        struct.pack("<64sHBB", each["name"].encode("utf-16-le"), 2 * len(each["name"]) + 2, each["kind"], 1)
        + struct.pack("<3I36x", none, each.get("next", none), each.get("child", none))
        + struct.pack("<IQ", each.get("start", 0), each.get("size", 0))
        for each in entries
    )
    areas = [sectors(small), sectors(struct.pack(f"<{len(small_chain)}I", *small_chain)), sectors(directory)]
    table = [0xFFFFFFFD]
    starts = []
    for area in areas:
        starts.append(len(table))
        table += chain(len(table), len(area) // 512)
    header = formats.COMPOUND + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10I", 0, 1, starts[2], 0, 4096, starts[1], len(areas[1]) // 512, end, 0, 0)
    return header.ljust(512, b"\xff") + struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff") + b"".join(areas)
