import pytest

from kouyin.workers import local


@pytest.fixture
def fit_on_cores(monkeypatch):
    """Runs a fit as on a machine of so many cores, and checks that its pools were of that size."""

    def run(count, fit):
        sizes, threads = set(), local._Threads
        with monkeypatch.context() as patch:
            patch.setattr(local, "_available_cores", lambda: count)
            patch.setattr(local, "_Threads", lambda size: sizes.add(size) or threads(size))
            fitted = fit()
        assert sizes == {count}
        return fitted

    return run
