import numpy as np
import pandas as pd
import pytest

from benchmarks import calibration
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.interactions.declaration import INTERACTIONS
from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.engine.errors import InputError
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.study import Study


@pytest.mark.parametrize("method", ["classic", "histocat", "patch"])
@pytest.mark.parametrize("retyped", [calibration.with_random_types, calibration.with_clumped_types])
def test_few_pairs_are_called_where_cells_ignore_the_matrix(small_lung, retyped, method):
    result = measure_interactions(retyped(small_lung, 0), method=method)
    assert calibration.share_called(result) <= 0.12


def test_shuffling_is_fooled_by_clumps(small_lung):
    result = measure_interactions(calibration.with_clumped_types(small_lung, 0), null="shuffle")
    assert calibration.share_called(result) > 0.4


def test_the_planted_changes_are_found(demo):
    tests = INTERACTIONS.tables(measure_interactions(demo))["comparison"].set_index(list(PAIR))
    gains = tests.loc[calibration.PLANTED]
    losses = tests.loc[[("Monocyte", "ECM-2"), ("Eosinophil", "ECM-2")]]
    assert (gains["effect"] > 0.5).all() and (losses["effect"] < -1).all()
    assert (gains["q"] < 0.05).all() and (losses["q"] < 0.05).all()


def test_groups_that_do_not_differ_hold_the_error_rate():
    controls = lung_cohort(3, mice=(16, 0), rois_per_mouse=1, shape=(260, 280))
    result = measure_interactions(controls, permutations=200)
    assert not result.comparison.column and result.comparison.tests.empty
    small_p, any_discovery = calibration.false_difference_rates(controls, result, 60, 0)
    assert 0.02 < small_p < 0.06
    assert any_discovery <= 0.05


def test_abundance_alone_makes_no_difference():
    study = calibration.in_two_groups(
        lung_cohort(3, mice=(24, 0), rois_per_mouse=1, shape=(260, 280))
    )
    small_p, any_discovery = calibration.abundance_difference_rates(study, range(4))
    assert small_p < 0.08 and not any_discovery


def test_no_contact_in_either_condition_is_no_difference(demo):
    tests = measure_interactions(demo).comparison.tests.set_index(list(PAIR))
    assert tests.loc[[("Airway epithelium", "ECM-3")], "p"].isna().all()


def test_absent_labels_and_tiny_rois_are_blank_with_a_reason():
    cells = pd.DataFrame(
        {"roi": list("aaab"), "x_um": [0, 5, 5, 0], "y_um": 0, "cell_type": list("TBBT")}
    )
    table = measure_interactions(Study.assemble("s", cells)).table.set_index(["roi", *PAIR])
    assert table.loc[("a", "T", "B"), "observed"] == 2
    assert table.loc[("b", "T", "T"), ["observed", "p_gt", "sigval"]].tolist() == [0, 1, 0]
    absent = table.loc[("b", "T", "B")]
    assert absent[["observed", "z", "p_gt", "sigval", "q", "effect"]].isna().all()
    assert absent["reason"] == "No B in this ROI"


def test_too_many_cell_types_are_refused():
    cells = pd.DataFrame({"roi": "a", "x_um": np.arange(300), "y_um": 0, "cell_type": range(300)})
    with pytest.raises(InputError, match="limit is 200"):
        measure_interactions(Study.assemble("s", cells))
