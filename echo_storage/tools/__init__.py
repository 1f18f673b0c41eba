"""What the model sees: tools, their schemas and their bounded results."""

from echo_storage.tools.declaration import ToolSpec
from echo_storage.tools.results import ToolResult
from echo_storage.tools.toolbox import Toolbox

__all__ = ["ToolResult", "ToolSpec", "Toolbox"]
