import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests import pgbouncer, postgres
from tests.installation import ON_POSTGRES, TempInstallation

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folders(tmp_path_factory, monkeypatch):
    """No test may reach the config, state or hosts of whoever runs it."""
    nowhere = tmp_path_factory.mktemp("defaults")
    monkeypatch.setenv("HOME", str(nowhere))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("GEMINI_CLI_HOME", "GEMINI_PROJECT_DIR", "HERMES_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ONPLAN_SYSTEM_ROOT", str(nowhere / "system"))
    monkeypatch.setenv("ONPLAN_CONFIG", str(nowhere / "onplan.yaml"))
    monkeypatch.setenv("ONPLAN_STATE_DIR", str(nowhere / "state"))


@pytest.fixture
def installation(tmp_path):
    installation = TempInstallation(tmp_path)
    with installation.open:
        yield installation


@pytest.fixture(scope="session")
def vectors():
    folder = os.environ.get("ONPLAN_TEST_VECTORS")
    if not folder:
        pytest.skip("ONPLAN_TEST_VECTORS does not name the folder of public test vectors")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ONPLAN_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure here: {report.longrepr}"
    return report


@pytest.fixture
def cluster(request):
    assert request.node.get_closest_marker("external"), "`make test` has no PostgreSQL. Mark this test `external`."
    if postgres.programs() is None:
        pytest.skip("PostgreSQL is not installed")
    return postgres.shared_cluster()


@pytest.fixture
def pooler():
    if pgbouncer.PROGRAM is None:
        pytest.skip("PgBouncer is not installed")
    return pgbouncer.PgBouncer


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        if {"cluster", "pooler", "vectors"} & set(item.fixturenames):
            item.add_marker(pytest.mark.external)
    if ON_POSTGRES:
        items[:] = [item for item in items if not item.get_closest_marker("sqlite")]


def pytest_sessionfinish():
    if postgres.shared_cluster.cache_info().currsize:
        postgres.shared_cluster().remove()
