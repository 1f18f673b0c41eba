"""The arguments that several tools share."""

from typing import Annotated

FilePath = Annotated[str, "Its full path."]
SearchPath = Annotated[str, "A folder or file. Default: every space."]
ResultOffset = Annotated[int, "How many results to skip."]
Encoding = Annotated[str | None, "Only if text is garbled, such as gb18030."]
