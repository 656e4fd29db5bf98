"""Every example and every Python block of the manual runs, away from the checkout."""

import logging
import re
import runpy
from operator import itemgetter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
PAGES, blocks, run = itemgetter("PAGES", "blocks", "run")(
    runpy.run_path(str(ROOT / "docs" / "make_images.py"))
)


def name(path):
    return path.name


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=name)
def test_the_code_of_a_page_runs(page):
    assert len(list(blocks(page))) == page.read_text(encoding="utf-8").count("```python")
    run(page)


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_an_example_gives_its_results_without_noise(example, capfd, caplog, recwarn):
    runpy.run_path(str(example), run_name="__main__")
    printed = capfd.readouterr()
    assert "estimate" in printed.out
    for plot in re.findall(r"output/\w+\.png", example.read_text(encoding="utf-8")):
        assert plot in printed.out
        assert plt.imread(plot).std() > 0
    # Python shows deprecations within libraries to their developers only.
    assert [str(w.message) for w in recwarn if not issubclass(w.category, DeprecationWarning)] == []
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_images_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_lists_every_page():
    navigation = yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]
    assert set(re.findall(r"[\w-]+\.md", str(navigation))) == {page.name for page in PAGES[1:]}
