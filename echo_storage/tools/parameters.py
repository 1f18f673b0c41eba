"""The arguments that several tools share."""

from typing import Annotated

FilePath = Annotated[str, "The file's full path."]
SearchPath = Annotated[str, "The folder or file to search. Default: every space."]
ResultOffset = Annotated[int, "How many results to skip, for the next page."]
Encoding = Annotated[str | None, "Only if the text came out garbled: its encoding, such as gb18030."]
