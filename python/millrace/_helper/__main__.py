"""The engine runs this folder as a program, with a folder of its own as the argument."""

import sys
from pathlib import Path

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"{sys.executable} is Python {sys.version.split()[0]}")

# The package of this release, whichever other is installed.
sys.path[0] = str(Path(__file__).resolve().parents[2])

from millrace._helper.process import serve  # noqa: E402

serve(Path(sys.argv[1]))
