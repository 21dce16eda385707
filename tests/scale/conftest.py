import dataclasses

import numpy as np
import pytest

from oracle import related_sets
from svcca import _core
from svcca._cli import _outputs, main
from svcca._scoring.pair_loop import local


@pytest.fixture(scope="session")
def sets():
    """Twelve sets, whose bases take several times the room that one pair needs."""
    arrays = related_sets(0, 12000, [32, 32, 24, 40] * 3, np.float32)
    return dict(zip("abcdefghijkl", arrays, strict=True))


@pytest.fixture(scope="session")
def refused_sets():
    """Two halves with orthogonal subspaces, whose zero correlations 16 bits cannot resolve."""
    rng = np.random.default_rng(1)
    halves = np.zeros((2, 6, 2048, 128), np.float32)
    for half, arrays in enumerate(halves):
        values = rng.normal(size=(6, 1024, 128))
        arrays[:, half::2] = values - values.mean(axis=1, keepdims=True)
    return list(halves.reshape(12, 2048, 128)[2:10])


@pytest.fixture
def save(tmp_path):
    def save(sets):
        for label, array in sets.items():
            np.save(tmp_path / f"{label}.npy", array)
        return {label: tmp_path / f"{label}.npy" for label in sets}

    return save


@dataclasses.dataclass
class Work:
    prepared: list = dataclasses.field(default_factory=list)
    tiles: list = dataclasses.field(default_factory=list)
    refused: int = 0

    def take(self):
        """Return how many sets were prepared and pairs scored since the last time."""
        counts = len(self.prepared), sum(self.tiles)
        self.prepared, self.tiles, self.refused = [], [], 0
        return counts


@pytest.fixture
def work(monkeypatch):
    """Count what the core is asked to do."""
    seen, prepare, score = Work(), _core.prepare_sets, _core.score_pairs

    def counted_prepare(inputs, names, *rest):
        seen.prepared.extend(names)
        return prepare(inputs, names, *rest)

    def counted_score(operands, pairs, *rest):
        result = score(operands, pairs, *rest)
        seen.tiles.append(len(pairs))
        seen.refused += np.isnan(result[0][:, 0]).sum()
        return result

    monkeypatch.setattr(_core, "prepare_sets", counted_prepare)
    monkeypatch.setattr(_core, "score_pairs", counted_score)
    return seen


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(local, "_WORK_BETWEEN_SAVES", 0)
    monkeypatch.setattr(local, "_LEAST_PAIRS_A_THREAD", 5)


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Run `svcca compare -o out`, check its status, and return its scores or its message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_outputs, "can_draw", lambda: False)

    def compare(*arguments, status=0):
        try:
            found = main(["compare", *arguments, "-o", "out"])
        except SystemExit as error:
            found = error.code
        assert found == status
        if status:
            return capsys.readouterr().err
        if "--paired" in arguments:
            return np.genfromtxt("out/paired.csv", delimiter=",")[1:, 3]
        return np.genfromtxt("out/similarity.csv", delimiter=",")[1:, 1:]

    return compare


@pytest.fixture
def kinds(sets, tmp_path_factory, torch):
    """A folder with files of every kind but NumPy's, and the arrays and tensors that they hold."""
    import h5py
    import safetensors.torch
    import scipy.io

    folder = tmp_path_factory.mktemp("kinds")
    held = {label: sets[label] for label in "abcdefg"} | {"h": sets["k"]}
    held |= {label: torch.tensor(held[label]) for label in "ac"}
    held |= {label: torch.tensor(held[label]).bfloat16() for label in "bd"}
    safetensors.torch.save_file({label: held[label] for label in "ab"}, folder / "1.safetensors")
    torch.save({label: held[label] for label in "cd"}, folder / "2.pt")
    with h5py.File(folder / "3.h5", "w") as file:
        file["e"] = held["e"]
        file.create_dataset("f", data=held["f"], chunks=True)
    scipy.io.savemat(folder / "4.mat", {label: np.float32(held[label]) for label in "gh"})
    return folder, held
