import pytest

from zoo.kernels import build


@pytest.fixture(scope="session")
def kernels():
    """A compiler that is missing, or that fails, is a failure and no reason to skip."""
    if build.start().result() is None:
        pytest.skip("the kernels need Linux, AVX2, and ZOO_KERNELS other than 0")
