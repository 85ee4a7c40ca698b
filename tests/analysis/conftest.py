import pytest

from cellecm_core.simulate.lung import demo_cohort
from cellecm_core.workspace.studies import load_study


@pytest.fixture(scope="session")
def demo():
    return demo_cohort()


@pytest.fixture(scope="session")
def small_lung(small_lung_folder):
    return load_study(small_lung_folder)
