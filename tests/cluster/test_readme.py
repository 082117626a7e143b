import re

from mapreduce import load_job
from tests.support.docs import ROOT, run_page


def test_the_readme(tmp_path):
    run_page("README.md", tmp_path)
    job = load_job(tmp_path / "count.py").run(tmp_path / "list.txt", tmp_path / "out", "local")
    assert dict(job.records()) == {"bread": "2", "milk": "2", "tea": "4"}


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(
            r"\]\((?!http)([\w./@-]*)(?:#([\w-]+))?\)", page.read_text()
        ):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                assert anchor in anchors_of(target), f"{page.name} links to {path}#{anchor}"


def test_the_architecture_page_names_real_files():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
