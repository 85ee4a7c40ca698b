from urllib.parse import parse_qs, urlsplit

from tests.support.pages import labelled, open_page


def test_a_view_is_named_compared_and_restored_by_its_link(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("graph", saved)
    labelled(page.slider, "N_edge").set_value(9).run()
    labelled(page.text_input, "Name the current settings").set_value("Dense")
    labelled(page.button, "Save view").click().run()
    link = urlsplit(page.code[0].value)
    assert link.path.endswith("graph")
    labelled(page.slider, "N_edge").set_value(2).run()
    labelled(page.slider, "Dmax_CE").set_value(11.0).run()

    report = open_page("report", saved)
    labelled(report.radio, "Section").set_value("Compare views").run()
    assert not report.exception
    assert report.dataframe[0].value.values.tolist() == [
        ["N_edge", "9", "2"],
        ["Dmax_CE", "7.0", "11.0"],
    ]

    page = open_page("graph", saved)
    page.query_params.update(parse_qs(link.query))
    page.run()
    assert [labelled(page.slider, name).value for name in ("N_edge", "Dmax_CE")] == [9, 7.0]
    page.button(key="Restore-previous").click().run()
    assert [labelled(page.slider, name).value for name in ("N_edge", "Dmax_CE")] == [2, 11.0]
