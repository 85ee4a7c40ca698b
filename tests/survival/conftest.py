import pytest

from tests.survival.cohorts import shorten_training


@pytest.fixture
def brief(workspace, monkeypatch):
    """Training takes three rounds, and its results stay in this test's own cache."""
    shorten_training(monkeypatch)
