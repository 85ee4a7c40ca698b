import pytest

from cellecm_core.simulate.tumour_edge import tumour_edge_cohort
from cellecm_core.simulate.writer import write_simulation


@pytest.fixture(scope="session")
def edge_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohorts") / "edge"
    write_simulation(tumour_edge_cohort(patients=4, rois_per_patient=1), folder)
    return folder
