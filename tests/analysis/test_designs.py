"""Quick, seeded versions of `benchmarks.comparison_calibration`, and figures of findings."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from benchmarks import comparison_calibration as calibration
from benchmarks import designs
from cellecm_core import build_report, load_study
from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.interactions import heatmaps
from cellecm_core.analyses.interactions.compartments import by_chance
from cellecm_core.analyses.interactions.contacts import count_contacts
from cellecm_core.analyses.interactions.declaration import INTERACTIONS
from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches.figures import NICHE_COLOURS, find_niches_figures
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.sensitivity.check import BASELINE, with_outcomes
from cellecm_core.analyses.sensitivity.figures import verdict
from cellecm_core.graph.build import build_graphs
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study


def cohorts(sides, count, size=10):
    return [designs.cohort(sides, seed, size) for seed in range(count)]


def test_nuisances_alone_seldom_give_a_finding():
    rates = [
        calibration.null_rates(cohorts(sides, 3), calibration.TRULY_DIFFER.get(name, ()))
        for name, sides in designs.NULLS.items()
    ]
    assert (pd.DataFrame(rates)[["interactions", "niches"]].mean() < 0.15).all()


def test_the_papers_definitions_are_fooled_by_composition_and_density():
    (nests,), (dense,) = (cohorts(designs.NULLS[name], 1) for name in ("nests", "density"))
    for chance in ("roi", "roi-mean"):
        tests = measure_interactions(nests, chance=chance, permutations=50).comparison.tests
        assert (tests["q"] < 0.05).sum() > 20
    assert set(map(frozenset, count_contacts(nests).members.values())) == {
        frozenset("ABCDE"),
        frozenset(["Nest"]),
    }
    assert (find_niches(dense, neighbours="graph").comparison.tests["q"] < 0.05).any()


def test_a_batch_is_a_finding_only_while_it_is_not_adjusted_for():
    studies = [designs.batched_cohort(seed) for seed in range(4)]
    assert calibration.power(studies)["fold"] > 1.25
    adjusted = calibration.power(one.choosing(batch="run") for one in studies)
    assert adjusted["found"] == 0 and adjusted["fold"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", [name for name in designs.PLANTED if "mm²" not in name])
def test_planted_contacts_are_found(name):
    size = 3 if "fourfold" in name else 10
    rates = calibration.power(cohorts(designs.PLANTED[name], 3, size))
    assert rates["first" if "nests" in name else "found"] > 0.6


def test_chance_is_the_mean_over_every_shuffle_within_compartments():
    pairs = np.array([[0, 1], [1, 2], [2, 3], [0, 3], [3, 4], [4, 5], [1, 5]])

    def edges(labels):
        one_way = np.zeros((4, 4))
        np.add.at(one_way, tuple(np.array(labels)[pairs].T), 1)
        return one_way + one_way.T

    shuffles = [edges(a + b) for a in permutations([0, 0, 1, 1]) for b in permutations([2, 3])]
    found = by_chance(shuffles[0][None], np.array([[2, 2, 1, 1]]), np.array([0, 0, 1, 1]))
    np.testing.assert_allclose(found[0], np.mean(shuffles, axis=0))


def test_contacts_of_types_and_groups_equal_a_plain_count():
    study = designs.cohort(designs.NULLS["nests"], 0, 1).choosing(group={"AB": ["A", "B"]})
    features, graph = count_contacts(study).features, build_graphs(study).rois["roi0"]
    ends = ["".join(sorted(np.array(graph.labels)[graph.label[pair]])) for pair in graph.pairs()]
    counts = dict(zip(features.keys["feature"], features.counts[:, 0], strict=True))
    for name, kinds in {
        "A>A": ["AA"],
        "C>A": ["AC"],
        "AB>C": ["AC", "BC"],
        "AB>AB": ["AA", "AB", "BB"],
        "Nest – AB": ["ANest", "BNest"],
        "AB>A": [],
    }.items():
        assert counts[name] == pytest.approx(sum(map(ends.count, kinds)))


def test_two_labels_that_are_each_a_compartment_keep_their_row_as_mixing():
    study = designs.cohort(designs.NULLS["follicles"], 0)
    types = study.cells["cell_type"].astype(str).where(lambda own: own == "Nest", "Stroma")
    study = Study.assemble("s", study.cells.assign(cell_type=types), study.samples.reset_index())
    tables = INTERACTIONS.tables(measure_interactions(study, permutations=20))
    assert tables["comparison"]["family"].tolist() == ["contact", "mixing", "mixing", "contact"]
    assert tables["comparison"]["p"].notna().tolist() == [False, True, True, False]
    assert tables["mixing"]["feature"].tolist() == ["Nest>Stroma"]


def test_heatmaps_fade_with_evidence_and_compare_groups_of_any_size():
    study = designs.cohort(designs.PLANTED["contact and larger nests"], 0)
    study = study.choosing(where=["roi!=roi0,roi1,roi2,roi3,roi4,roi5,roi6"])
    result, style = measure_interactions(study, permutations=100), Style(study)
    chart = heatmaps.difference_heatmap(result, style, "cell-cell", ("control", "treated"))
    tests, colours = chart.table, np.abs(np.array(chart.figure.data[1].z)).T.ravel()
    weak = (tests["p"] > 0.05).to_numpy()
    assert weak.sum() > 20 and (colours[weak] <= 0.25 * tests["log2_fold_change"][weak].abs()).all()
    listed = heatmaps.findings_list(result, style, "cell-cell", ("control", "treated")).table
    assert (listed["from_label"] + listed["to_label"]).isin(["AB", "BA"]).sum() == 1
    sums = heatmaps.condition_heatmaps(result, style, "cell-cell").table
    nests = sums.query("from_label == 'Nest' and to_label == 'Nest'")
    assert nests["attracting_less_avoiding"].tolist() == [3, 10]
    assert nests["as_share_of_rois"].tolist() == [1, 1]


def test_sensitivity_counts_only_settings_that_test_the_finding_anew():
    table = pd.DataFrame(
        [
            (BASELINE, 1.0, 0.01, 1),
            ("same", 1.0, 0.01, 1),
            ("holds", 0.9, 0.01, 0.9),
            ("turns", -0.9, 0.01, 0.9),
            ("absent", np.nan, np.nan, 0.9),
            ("another niche", 1.1, 0.01, 0.14),
        ],
        columns=["variant", "effect", "q", "overlap"],
    )
    outcomes = with_outcomes(table.assign(p=table["q"], niche="N"))["outcome"].to_numpy()
    assert verdict(outcomes).startswith("holds in 1 of 2 nearby settings that change it; in 1 more")


def test_a_report_has_the_notes_trends_and_thirty_niches():
    study = designs.cohort(designs.NULLS["nothing"], 0, 4)
    study = replace(study, samples=study.samples.assign(age=[*"1234567", ""]))
    report = build_report(study, by="age")
    for section in report.sections:
        if section.title in ("Niches", "Interactions"):
            assert any("no age are left out" in item["caption"] for item in section.items)
    assert sum("regressed on age" in text for text in report.methods) >= 2
    niches = find_niches(study, k=30)
    assert len(niches.labels) == len(set(NICHE_COLOURS)) == 30
    assert len(find_niches_figures(niches, Style(study))[0].panels) == 2


@pytest.fixture(scope="module")
def crc(real_data):
    return load_study(real_data / "crc_codex")


def test_the_follicle_niche_differs_and_is_what_the_picture_shows(crc):
    niches = find_niches(crc, by="immune_pattern")
    first = ranked(niches.comparison.tests).iloc[0]
    b_cells = niches.composition.query("cell_type == 'B cells'").set_index("niche")["share"]
    assert b_cells[first["niche"]] > 0.6 and first["q"] < 0.01 and first["high"] < -1
    panels = find_niches_figures(niches, Style(crc))[0].panels
    assert [panel.title.split(" · ")[1] for panel in panels] == [
        "immune_pattern CLR",
        "immune_pattern DII",
    ]
    shown = niches.proportions.set_index(["roi", "niche"])["cells"]
    assert shown[panels[0].title.split(" · ")[0], first["niche"]] > 500


def test_random_splits_of_a_real_cohort_seldom_give_a_finding(crc):
    assert (calibration.split_rates(crc, 3, 40) <= 0.1).all()
