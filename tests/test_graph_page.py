from tests.support.pages import labelled, open_page


def metric(page, label):
    return labelled(page.metric, label).value


def test_a_slider_changes_the_graph_and_is_remembered(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("graph", saved)
    edges = int(metric(page, "Edges").replace(",", ""))
    labelled(page.slider, "Dmax_CC").set_value(8.0).run()
    assert int(metric(page, "Edges").replace(",", "")) < edges
    assert labelled(open_page("graph", saved).slider, "Dmax_CC").value == 8.0
