"""Running a command, confined, with the spaces at their virtual paths."""

from echo_storage.running.sandbox import Sandbox, check_runner

__all__ = ["Sandbox", "check_runner"]
