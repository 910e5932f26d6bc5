import pytest

import sporeling as ms
from optable.exported import RUNNERS, SUFFIXES


@pytest.fixture(params=SUFFIXES)
def form(request):
    return request.param


@pytest.fixture
def exported(form, tmp_path):
    """Exports a network, and returns a function from arrays to the arrays that the file gives."""

    def export(net, *inputs):
        path = str(tmp_path / "model") + SUFFIXES[form]
        ms.export(net, *inputs, file_name=path, file_format=form)
        return lambda *arrays: [y.asnumpy() for y in RUNNERS[form](path, [*map(ms.Tensor, arrays)])]

    return export
