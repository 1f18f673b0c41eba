"""The wording of what is struck out, hidden, guessed or left out, which is the same in every format.

Each is text, to stand inside a paragraph or a cell, or alone as a `Mark`.
"""

PICTURE = "[Picture]"
RECOGNISED = "[Recognised from a picture by OCR, so it may have mistakes]"
TICKED = "☑"
UNTICKED = "☐"


def struck(text: str) -> str:
    return _around("struck out", text)


def hidden(text: str) -> str:
    return _around("hidden", text)


def doubtful(text: str) -> str:
    return _around("maybe garbled", text)


def raised(text: str) -> str:
    """A power keeps its meaning. Other raised text, such as the end of 1st, needs no mark."""
    return "^" + text if text[:1].isdigit() else text


def comment(text: str, *, author: str = "", on: str = "") -> str:
    """`on` is what the comment is about, such as a cell's address or a few quoted words."""
    label = "Comment"
    if author.strip():
        label += f" by {author.strip()}"
    if on:
        label += f" on {on}"
    return labelled(label, text)


def labelled(label: str, text: str) -> str:
    """Words that stand apart from the flow, such as those of a "Text box"."""
    return f"[{label}: {text.strip()}]"


def left_out(what: str) -> str:
    """`what` starts the sentence, as in "An embedded document"."""
    return f"[{what}, which is not shown]"


def merged(text: str = "") -> str:
    """For a cell that is merged with the one above. A label is repeated; a number is not, so that it counts once."""
    return f"[merged: {text}]" if text else "[merged with above]"


def link(text: str, address: str) -> str:
    if not address or address.removeprefix("mailto:").rstrip("/") == text.strip().rstrip("/"):
        return text
    return f"{text} <{address}>"


def _around(label: str, text: str) -> str:
    """Space at either end stays outside, and each line is marked, since a search shows lines alone."""
    lines = []
    for line in text.split("\n"):
        words = line.strip()
        lines.append(line.replace(words, f"[{label}: {words}]", 1) if words else line)
    return "\n".join(lines)
