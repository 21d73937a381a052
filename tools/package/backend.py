"""What `pip install` of the repository calls, as PEP 517 describes. It runs on pip's Python, with nothing installed."""

import os
import subprocess
from pathlib import Path


class UnsupportedOperation(Exception):
    """Tells the installer to build a wheel straight from the checkout."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    # These hide the machine's packages from a build, and with them the pip that ./dev needs.
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    command = ["bash", "dev", "package", "--output", wheel_directory, "wheel"]
    return Path(subprocess.check_output(command, env=environment, text=True).strip()).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Millrace's source is its git repository")
