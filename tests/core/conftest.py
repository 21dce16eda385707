import pytest

from svcca import _core


@pytest.fixture(params=_core.supported_kernels())
def kernels(request):
    """Runs a test once on each set of kernels that this processor has."""
    before = _core.active_kernels()
    _core.use_kernels(request.param)
    yield request.param
    _core.use_kernels(before)
