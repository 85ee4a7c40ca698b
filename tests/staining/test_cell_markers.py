import numpy as np
import pytest

from cellecm_core.analyses.cell_types.markers import cell_markers
from tests.staining.cells import POSITIVE, stained_cells
from tests.support.studies import study_of


@pytest.mark.parametrize("batch", ["", "run"])
@pytest.mark.parametrize("seed", range(3))
def test_positive_calls_survive_gain_and_offset(seed, batch):
    study = stained_cells(seed, by_marker=bool(batch))
    found = cell_markers(study, batch=batch)
    for number, marker in enumerate(found.markers[:-1]):
        truth = study.cells["truth"].isin([t for t, own in POSITIVE.items() if marker in own])
        assert (found.positive[:, number] == truth).mean() > 0.99
        level = study.cells.assign(value=found.of(marker))[truth].groupby("roi", observed=True)
        assert level["value"].mean().max() < 1.35 * level["value"].mean().min()


@pytest.mark.parametrize("batch", ["", "run"])
def test_one_marker_that_is_brighter_in_a_condition_stays_so(batch):
    def raised(cells):
        cells.loc[cells["roi"].isin(["r4", "r6"]) & (cells["truth"] == "T cell"), "CD3"] *= 2
        return cells

    study = stained_cells(4, edit=raised)
    cells = study.cells.assign(value=cell_markers(study, batch=batch).of("CD3"))
    level = cells[cells["truth"] == "T cell"].groupby("roi", observed=True)["value"].mean()
    assert level[["r4", "r6"]].mean() / level[["r0", "r2"]].mean() == pytest.approx(2, rel=0.2)


def test_missing_values_stay_missing_and_a_study_may_have_no_markers():
    def emptied(cells):
        cells.loc[cells["roi"] == "r2", "CD45":] = np.nan
        return cells

    study = stained_cells(0, edit=emptied)
    found = cell_markers(study)
    assert np.array_equal(np.isnan(found.values).any(axis=1), study.cells["roi"] == "r2")
    assert not found.positive[study.cell_rows("r2")].any()
    assert cell_markers(study_of({"r": np.ones((1, 9, 9))})).markers == ()
