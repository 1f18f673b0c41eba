"""`echo-storage` and `python -m echo_storage`: maintenance from a shell."""

import sys

from echo_storage import import_path


def main() -> int:
    # Commands run in projects, where a model may have written a module. So nothing else is imported before this.
    import_path.clean()
    from echo_storage import commands

    return commands.main()


if __name__ == "__main__":
    sys.exit(main())
