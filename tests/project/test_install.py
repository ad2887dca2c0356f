"""onplan as a user installs it: outside the checkout, with only its declared dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.installation import INSTALLING, UV

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=INSTALLING, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"onplan @ git+{ROOT.as_uri()}"


@pytest.mark.timeout(400)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_once_installed(tmp_path, source):
    python = tmp_path / "venv" / "bin" / "python"
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    pins = ROOT / "requirements-dev.txt"
    run(*UV, "pip", "install", "--python", python, "--constraint", pins, source(tmp_path), cwd=tmp_path)
    assert "The audit log verifies" in run(python.with_name("onplan"), "demo", cwd=tmp_path)
    package = Path(run(python, "-c", "import onplan; print(onplan.__file__)", cwd=tmp_path).strip()).parent
    assert package.is_relative_to(tmp_path)
    for shipped in ("py.typed", "console/templates/inbox.html", "console/static/scripts/base.js"):
        assert (package / shipped).exists()
    formats = "core/text/service_key_formats.py"
    assert (package / formats).read_text() == (ROOT / "src/onplan" / formats).read_text()
    assert not list(package.parent.glob("kingfisher*"))
