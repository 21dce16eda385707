import errno

import numpy as np
import pytest

from svcca._base.files import atomic_write


def test_a_write_that_fails_names_its_file_and_keeps_the_old_one(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "deu.npy"
    path.write_bytes(b"old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for write in (
        lambda file: file.write(bytes(10**6)),
        lambda file: np.save(file, np.ones(10**5)),
    ):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
        try:
            with pytest.raises(OSError, match=r"deu\.npy") as failure, atomic_write(path) as file:
                write(file)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert failure.value.errno in (errno.EFBIG, errno.EIO)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="other"), atomic_write(tmp_path / "a"):
        (tmp_path / "other").read_bytes()
