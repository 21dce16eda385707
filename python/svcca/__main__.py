"""`python -m svcca`, the same as the `svcca` command."""

import sys

from svcca._cli import main

if __name__ == "__main__":
    sys.exit(main())
