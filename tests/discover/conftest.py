import pytest

from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.simulate.writer import write_simulation


@pytest.fixture(scope="session")
def lungs():
    """The demo in small: the same planted changes, in four mice a side."""
    return lung_cohort(
        3, mice=(4, 4), rois_per_mouse=2, shape=(300, 340), markers=True, allergic_density=1.3
    )


@pytest.fixture(scope="session")
def lungs_folder(lungs, tmp_path_factory):
    write_simulation(lungs, folder := tmp_path_factory.mktemp("discover") / "lungs")
    return folder


@pytest.fixture(scope="session")
def patients_folder(tmp_path_factory):
    study = survival_cohort(2, patients=70, cores_per_patient=1, diameter_um=220)
    write_simulation(study, folder := tmp_path_factory.mktemp("discover") / "patients")
    return folder
