"""Changing an input so that it still gets past its container. Random bytes would only ever test zip and XML."""

import copy
import io
import re
import zipfile
import zlib

from lxml import etree

from echo_storage.text.documents.formats import COMPOUND, ZIP

NUMBERS = ["0", "-1", "1", "9", "64", "255", "16384", "65535", "1048576", "2147483647", "-2147483648", "9" * 20]
NUMBERS += ["9" * 400, "1e308", "1e999", "1e-999", "0.5", ""]
_WORDS = [bytes(4), b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\xff\x7f", b"\0\x80", b"\1", b"\x40"]


def mutate(data, chance, change_bytes):
    """`change_bytes` is the fuzzer's own mutation."""
    if data.startswith(COMPOUND) and len(data) > 512:
        return _in_place(data, chance)
    if data.startswith(ZIP) and chance.random() < 0.9:
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
            parts = {name: archive.read(name) for name in archive.namelist()}
        except (zipfile.BadZipFile, zlib.error, ValueError, OSError, RuntimeError, EOFError, OverflowError):
            parts = {}
        if any(name.endswith(".xml") for name in parts):
            return _in_a_part(parts, chance, change_bytes)
    return _as_text(data, chance, change_bytes)


def _as_text(data, chance, change_bytes):
    numbers = list(re.finditer(rb"-?\d+", data))
    if numbers and chance.random() < 0.3:
        number = chance.choice(numbers)
        return data[: number.start()] + chance.choice(NUMBERS).encode() + data[number.end() :]
    if data and chance.random() < 0.05:  # Long runs show what is quadratic, or recursive.
        at = chance.randrange(len(data))
        return data[:at] + data[at : at + chance.randint(1, 12)] * chance.choice([40, 1500]) + data[at:]
    return change_bytes(data)


def _in_place(data, chance):
    """The streams of a compound file keep their places. Most of it is padding, which is passed over."""
    changed = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        places = (chance.randrange(512, len(data)) for _ in range(50))
        at = next((place for place in places if data[place] not in (0, 255)), 512)
        word = chance.choice([*_WORDS, chance.randbytes(1), chance.randbytes(2)])
        changed[at : at + len(word)] = word
    return bytes(changed[: len(data)])


def _in_a_part(parts, chance, change_bytes):
    weights = [1 if re.search("theme|Layout|Master|docProps", name) else 20 + len(parts[name]) ** 0.5 for name in parts]
    [name] = chance.choices(list(parts), weights)
    try:
        root = etree.fromstring(parts[name])
    except (etree.XMLSyntaxError, ValueError):
        parts[name] = _as_text(parts[name], chance, change_bytes)
    else:
        for _ in range(chance.randint(1, 3)):
            _change_tree(root, chance, change_bytes)
        parts[name] = etree.tostring(root, encoding="utf-8")
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def _change_tree(root, chance, change_bytes):
    def changed(text):
        data = _as_text(text.encode(), chance, change_bytes)
        return "".join(filter(str.isprintable, data.decode(errors="ignore")))

    elements = list(root.iter("*"))
    element, other = chance.choice(elements), chance.choice(elements)
    action = chance.randrange(8)
    if action < 4 and element.attrib:
        name = chance.choice(element.keys())
        element.set(name, chance.choice(NUMBERS) if action < 2 else changed(element.get(name)))
    elif action == 4 and element is not root:
        element.getparent().remove(element)
    elif action == 5:
        element.append(copy.deepcopy(other))
    elif action == 6:
        element.attrib.update(other.attrib)
    else:
        element.text = changed(element.text or "1")
