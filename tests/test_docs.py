"""The manual's links lead somewhere, and every page can be reached from the README."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.relative_to(ROOT)}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_page_and_picture_is_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        if page in PAGES:
            reached += {target for target, _ in links(page)} - set(reached)
    assert not {*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/pictures/*")} - set(reached)


def test_the_pages_that_the_code_names_exist():
    named = {
        name
        for folder in ("cellecm_core", "benchmarks", "tests")
        for source in (ROOT / folder).rglob("*.py")
        for name in re.findall(r"docs/[\w/-]+\.md", source.read_text(encoding="utf-8"))
    }
    assert named and not [name for name in named if not (ROOT / name).exists()]
