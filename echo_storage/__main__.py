"""`python -m echo_storage`: maintenance from a shell."""

import sys

from echo_storage.commands import main

sys.exit(main())
