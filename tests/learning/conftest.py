import pytest

from cellecm_core import build_graphs, classify, load_study
from tests.learning.cohorts import paired_cells


@pytest.fixture(scope="session")
def lung(small_lung_folder):
    return load_study(small_lung_folder)


@pytest.fixture(scope="session")
def lung_graph(lung):
    return build_graphs(lung).rois[lung.rois[0]]


@pytest.fixture(scope="session")
def lung_result(lung):
    return classify(lung, epochs=5, repeats=1)


@pytest.fixture(scope="session")
def pairs_result():
    return classify(paired_cells(subjects=24), repeats=1)
