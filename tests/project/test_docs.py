"""The docs say only what is so: their examples run, their links lead somewhere, their tests exist."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import onplan
from onplan.config import loading, model
from onplan.config.host_files import LOADING_KEYS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FILESYSTEM_SERVER = ROOT / "tests/peers/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def named(pages):
    return [pytest.param(page, id=str(page.relative_to(ROOT))) for page in pages]


@pytest.mark.parametrize("page", named(page for page in PAGES if blocks(page, "python")))
def test_the_examples_run(page, tmp_path):
    (tmp_path / "onplan.yaml").write_text(blocks(ROOT / "README.md", "yaml")[0])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "todo.txt").write_text("Buy milk.")
    # The pinned server stands in for the one that npx would download.
    npx = tmp_path / "npx"
    npx.write_text(f'#!/bin/sh\nshift 2\nexec node "{FILESYSTEM_SERVER}" "$@"\n')
    npx.chmod(0o755)
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "notes" / "todo.txt").read_text() == "Buy milk."


@pytest.mark.parametrize("page", named(page for page in PAGES if blocks(page, "yaml")))
def test_the_configs_and_plans_load(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKETS_TOKEN", "not-a-real-token")
    monkeypatch.setenv("REPORTS_SECRET", "not-a-real-secret")
    monkeypatch.setenv("WEBHOOK_SECRET", "A" * 44)
    for document in map(YAML(typ="safe").load, blocks(page, "yaml")):
        if "cases" in document:
            continue
        is_plan = isinstance(document, list)
        groups = {step["tool"].partition("__")[0]: {} for step in document} if is_plan else {}
        config = {"local_tools": groups} if is_plan else document
        for server in config.get("mcp_servers", {}).values():  # read and checked, but never reached
            server.update({"url": "http://127.0.0.1:0/"} if "url" in server else {"command": "false"})
        with onplan.Client({**config, "state_dir": tmp_path}) as client:
            assert not is_plan or len(client.get_intent_token(document).steps) == len(document)


def test_the_policy_cases_pass(installation):
    config, cases = installation.folder / "onplan.yaml", installation.folder / "cases.yaml"
    for file, page in ((config, "rules.md"), (cases, "testing.md")):
        [text] = blocks(ROOT / "docs/policy" / page, "yaml")
        file.write_text(text)
    installation.file = config
    assert installation.cli("policy", "test", cases, "--offline") == "6 of 6 cases pass.\n"


@pytest.mark.parametrize("page", named(PAGES))
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", named(PAGES))
def test_the_source_paths_exist(page):
    assert [
        path for path in re.findall(r"`((?:src|tests)/[\w./]+)`", page.read_text()) if not (ROOT / path).exists()
    ] == []


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("configuration.md", loading._KEYS),
        ("configuration.md", (*model.ServerConfig.__struct_fields__, *LOADING_KEYS)),
        ("configuration.md", (*model.LocalTools.__struct_fields__, *model.ToolFilter.__struct_fields__)),
        ("configuration.md", model.Auth.__struct_fields__),
        ("servers/login.md", model.OAuth.__struct_fields__),
        ("servers/mcp.md", model.Sampling.__struct_fields__),
        ("servers/sandbox.md", model.Sandbox.__struct_fields__),
    ],
)
def test_each_config_key_is_documented(page, keys):
    assert set(keys) - set(re.findall(r"`(\w+)[`:]", (ROOT / "docs" / page).read_text())) == set()


def test_each_promise_names_tests_that_exist():
    tests = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", file.read_text())}
    promises = re.findall(r"^\| (?!Promise).*", (ROOT / "docs/threat-model.md").read_text(), re.MULTILINE)
    assert promises
    for promise in promises:
        cited = set(re.findall(r"`(test_\w+)`", promise))
        assert cited, promise
        assert cited <= tests


def paths_in(text):
    return set(re.findall(r"`([a-z_]+(?:/[\w.]*)+|\w+\.py)`", text))


def test_the_architecture_names_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text().partition("| File | Holds |")[0]
    paths = paths_in(page) - {"tools/call", "__init__.py"}
    assert len(paths) > 20
    assert [path for path in paths if not ((ROOT / "src/onplan" / path).exists() or (ROOT / path).exists())] == []


def test_the_map_of_the_tests_is_true_and_whole():
    source, tests = ROOT / "src/onplan", ROOT / "tests"
    page = (tests / "README.md").read_text()
    table, _, rest = page.partition("|---|---|\n")[2].partition("\n\n")
    rows = [row.split(" | ") for row in table.splitlines()]
    covered = {source / path for row in rows for path in paths_in(row[0])}
    named = {tests / path for text in (*(row[1] for row in rows), rest) for path in paths_in(text)}
    assert [path for path in covered | named if not path.exists()] == []
    packages = {file.parent for file in source.glob("*/**/__init__.py")}
    assert [p for p in packages if not any(p.is_relative_to(each) or each.is_relative_to(p) for each in covered)] == []
    assert [file for file in tests.glob("*/**/test_*.py") if not any(map(file.is_relative_to, named))] == []


def test_each_package_and_module_says_what_it_is():
    for file in ROOT.glob("src/onplan/**/*.py"):
        assert ast.get_docstring(ast.parse(file.read_text())), file
