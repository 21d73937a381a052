"""pip's two ways to the command."""

import shutil
import subprocess
import sys

import pytest

from devkit.paths import ROOT


@pytest.fixture
def scripts(tmp_path):
    """The bin/ of an empty virtual environment."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    return tmp_path / "venv/bin"


def test_the_wheel_gives_the_command_and_takes_all_away_again(make_package, scripts, group_by, tmp_path):
    subprocess.run([scripts / "pip", "install", "--no-index", make_package("wheel")], check=True)
    group_by.check(scripts / "millrace", "run", cwd=tmp_path)
    program = "from millrace.table import *; TableEnvironment.create(EnvironmentSettings.in_batch_mode()).execute_sql('SELECT 6 * 7').print()"
    assert "42" in subprocess.check_output([scripts / "python", "-c", program], env={}, text=True)
    assert list(scripts.parent.glob("lib/*/site-packages/millrace-*.dist-info/licenses/librdkafka/LICENSE"))
    subprocess.run([scripts / "pip", "uninstall", "--yes", "millrace"], check=True)
    assert list(scripts.parent.rglob("*millrace*")) == []


def test_the_git_url_gives_the_command(scripts, group_by, tmp_path):
    """The repository is a copy of the files as they are now. The compiler's cache makes its build quick."""
    repository = tmp_path / "repository"
    listed = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All"],
    ):
        subprocess.run(["git", *step], cwd=repository, check=True, stdout=subprocess.DEVNULL)
    subprocess.run([scripts / "pip", "install", "--no-cache-dir", f"git+{repository.as_uri()}"], check=True)
    shutil.rmtree(repository)
    group_by.check(scripts / "millrace", "run", cwd=tmp_path)
