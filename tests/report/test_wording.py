import ast
import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cellecm_core.analyses import registry
from cellecm_core.engine import wording
from cellecm_core.export.settings import ExportSettings  # noqa: F401 (its flags are in messages)
from cellecm_core.ui.text import plain
from tests.support.dashboard import ROOT
from tests.support.pages import labelled, open_page, text_of

ONLY_IN_COMMANDS = {"cli", "cluster", "flags", "recipes", "results_folder"}


def texts_in(path):
    """Each string, with X for what an f-string fills in."""
    nodes, texts = [ast.parse(path.read_text(encoding="utf-8"))], []
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            texts.append(
                "".join(p.value if isinstance(p, ast.Constant) else "X" for p in node.values)
            )
        elif isinstance(node, ast.Constant):
            texts.append(str(node.value))
        else:
            nodes += ast.iter_child_nodes(node)
    return texts


def test_no_message_reaches_a_page_with_a_flag():
    registry.analyses()
    flagged = [
        text
        for path in (ROOT / "cellecm_core").rglob("*.py")
        if path.stem not in ONLY_IN_COMMANDS and path.parent.name not in ("commands", "ui")
        for text in texts_in(path)
        if re.search(r"(?<![\w`-])--[a-z]", text)
    ]
    assert len(flagged) > 50
    assert [text for text in flagged if "--" in plain(f"So {text}").replace("\\", "")] == []


def test_a_flag_becomes_a_control_that_a_page_has():
    registry.analyses()
    for message, shown in {
        "Choose more --types or a lower --k.": "Choose more “Cell types” or a lower “K”.",
        "It needs ECM markers (--ecm).": "It needs ECM markers.",
        'Give --column "roi=a+b".': "Set “ROI” to a+b.",
        "Or give --no-niches.": "Or switch off “Include niches”.",
        "The type '--k' and my --notes": "The type '--k' and my --notes",
    }.items():
        assert wording.naming_controls(message) == shown
    pages = [*(ROOT / "cellecm_core" / "ui").glob("*.py"), *(ROOT / "pages").glob("*.py")]
    labels = {text for path in pages for text in texts_in(path)}
    assert set(wording._CONTROLS.values()) - labels <= {"Compare by"}


@pytest.mark.parametrize(
    "label",
    ["Dmax_CC", "Cell-ECM graph", "Pixel size (µm)", "CD4+ T cells, 5.5%", "a / b: n = 3.", "K?"],
)
def test_an_ordinary_label_is_spoken_without_backslashes(label):
    assert plain(label) == label


@given(st.lists(st.sampled_from([*"a1 _*-+=.:)([]<>&#`~!|/\\;", "1. ", " - ", "_a_"]), max_size=12))
def test_users_text_is_never_markup(parts):
    text = "".join(parts).strip()
    rendered = MarkdownIt().enable(["strikethrough", "table"]).render(plain(text))
    assert re.findall(r"<(\w+)", rendered) == ["p"] * bool(text)
    assert html.unescape(rendered[3:-5]) == text


def test_an_empty_cell_types_box_shows_no_result(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("niches", saved)
    usual = labelled(page.multiselect, "Cell types").value
    labelled(page.multiselect, "Cell types").set_value([]).run()
    assert "Cell types is empty" in text_of(page) and "Niches on the tissue" not in text_of(page)
    page = open_page("niches", saved)
    assert labelled(page.multiselect, "Cell types").value == usual
    assert "Niches on the tissue" in text_of(page)
