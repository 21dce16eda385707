import pytest

from svcca._reading.groups import as_groups
from svcca.datasets import load_languages


def facts(label, *columns):
    groups = as_groups("languages", [label])
    return [groups.values(column, [label])[0] for column in columns]


@pytest.mark.parametrize("label", ["de", "deu", "ger", "DEU", "deu_Latn", "de-AT", "old/deu"])
def test_any_code_of_a_language_finds_it(label):
    expected = ["German", "Indo-European", "Germanic", "Latin"]
    assert facts(label, "name", "family", "branch", "script") == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("srp-Latn", ["Indo-European", "Slavic", "Latin"]),
        ("sr", ["Indo-European", "Slavic", "Cyrillic"]),
        ("zho-TW", ["Sino-Tibetan", "Sinitic", "Han"]),
        ("zho_Hans", ["Sino-Tibetan", "Sinitic", "Han"]),
        ("azb_Arab", ["Turkic", "Oghuz", "Arabic"]),
        ("apc_Arab_nort3139", ["Afro-Asiatic", "Semitic", "Arabic"]),
        ("sat_Olck", ["Austroasiatic", "Austroasiatic", "Ol Chiki"]),
        ("eus", ["Basque", "Basque", "Latin"]),
    ],
)
def test_scripts_macrolanguages_and_isolates(label, expected):
    assert facts(label, "family", "branch", "script") == expected


def test_a_lineage_runs_from_the_family_down():
    assert facts("ces", "lineage")[0].split(" > ")[-3:] == ["Slavic", "West Slavic", "Czech-Slovak"]


def test_it_agrees_with_the_demos_sample():
    sample = load_languages()
    table = as_groups("languages", list(sample.sets))
    assert table.columns == {**sample.groups, "lineage": table.columns["lineage"]}
    assert table.groupings(list(sample.sets)) == ["family", "branch", "script"]


@pytest.mark.torch
def test_every_label_of_flores_is_known():
    from transformers.models.nllb import tokenization_nllb as nllb

    table = as_groups("languages", nllb.FAIRSEQ_LANGUAGE_CODES)
    assert {len(column) for column in table.columns.values()} == {202}
    assert len(set(table.columns["name"].values())) == 202


def test_unknown_labels_are_named():
    with pytest.warns(UserWarning, match="nothing for 'layer1'"):
        as_groups("languages", ["deu", "layer1"])
    with pytest.raises(ValueError, match=r"knows none of the labels 'x1', 'x2'.*deu_Latn"):
        as_groups("languages", ["x1", "x2"])


def test_a_file_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "languages").write_text("code,kind\ndeu,mine\n")
    assert facts("deu", "kind") == ["mine"]
