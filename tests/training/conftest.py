import pytest

from training.engine import run_folder


@pytest.fixture
def no_plots(monkeypatch):
    """The plot takes longer than a tiny run does."""
    monkeypatch.setattr(run_folder, "plot_curves", lambda history, path: None)
