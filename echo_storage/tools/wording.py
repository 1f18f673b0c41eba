"""Text for the model that names a tool, which the host may have left out."""

from collections.abc import Collection

import attrs


@attrs.frozen
class Mention:
    """Says `text` if all of `tools` are offered, and `otherwise` if not."""

    text: str
    tools: tuple[str, ...]
    otherwise: str = ""


Wording = str | Mention | tuple[str | Mention, ...]


def worded(wording: Wording, offered: Collection[str]) -> str:
    """The text as it reads for a model that is offered these tools. The parts of a tuple are joined."""
    if isinstance(wording, str):
        return wording
    if isinstance(wording, Mention):
        return wording.text if all(name in offered for name in wording.tools) else wording.otherwise
    return "".join(worded(part, offered) for part in wording)
