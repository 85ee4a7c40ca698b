"""Pages under Streamlit's AppTest."""

from streamlit.testing.v1 import AppTest

from cellecm_core.ui.frame import page_path


def _shim():
    import app

    app.main()


def open_page(name, saved=None):
    """The page after its first run, on a saved study or else the demo."""
    test = AppTest.from_function(_shim, default_timeout=180)
    if saved is not None:
        test.session_state["study"] = saved.id
    test.run()
    if name != "data":
        test.switch_page(str(page_path(name))).run()
    assert not test.exception, test.exception[0].stack_trace
    return test


def labelled(widgets, label):
    """The one widget with this label, which the page escapes as Markdown and may gloss."""
    (widget,) = [
        widget for widget in widgets if widget.label.replace("\\", "").split(" · ")[0] == label
    ]
    return widget


def text_of(test):
    """All that the page says, without Markdown escapes."""
    kinds = (test.markdown, test.caption, test.info, test.warning, test.error, test.success)
    return "\n".join(element.value for kind in kinds for element in kind).replace("\\", "")


def in_menu(test, key):
    """The page with a menu open whose content is drawn only then."""
    test.session_state[key] = True
    return test.run()
