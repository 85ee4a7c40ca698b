import pytest

from tests.io.cohorts import plain_cohort


@pytest.fixture
def cohort(tmp_path):
    return plain_cohort(tmp_path / "cohort")
