"""Make the sample behind `svcca demo` and `svcca.datasets.load_languages`.

    pip install ".[hf]" && python tools/make_demo_sample.py -o python/svcca/datasets/languages.npz

The phrases are the Unicode CLDR names that all the locales share, read from the babel package.
Families and branches follow Glottolog 5.1. datasets/NOTICE has the credits.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from babel import Locale
from babel.core import get_cldr_version
from numpy.typing import NDArray

from svcca import extract

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYER = 8
COMPONENTS = 16

COLUMNS = ("name", "family", "branch", "script")
# label: (CLDR locale, *COLUMNS)
LANGUAGES = {
    "afr": ("af", "Afrikaans", "Indo-European", "Germanic", "Latin"),
    "aze": ("az", "Azerbaijani", "Turkic", "Oghuz", "Latin"),
    "bel": ("be", "Belarusian", "Indo-European", "Slavic", "Cyrillic"),
    "bos": ("bs", "Bosnian", "Indo-European", "Slavic", "Latin"),
    "bul": ("bg", "Bulgarian", "Indo-European", "Slavic", "Cyrillic"),
    "cat": ("ca", "Catalan", "Indo-European", "Romance", "Latin"),
    "ces": ("cs", "Czech", "Indo-European", "Slavic", "Latin"),
    "dan": ("da", "Danish", "Indo-European", "Germanic", "Latin"),
    "deu": ("de", "German", "Indo-European", "Germanic", "Latin"),
    "eng": ("en", "English", "Indo-European", "Germanic", "Latin"),
    "est": ("et", "Estonian", "Uralic", "Finnic", "Latin"),
    "fin": ("fi", "Finnish", "Uralic", "Finnic", "Latin"),
    "fra": ("fr", "French", "Indo-European", "Romance", "Latin"),
    "glg": ("gl", "Galician", "Indo-European", "Romance", "Latin"),
    "guj": ("gu", "Gujarati", "Indo-European", "Indo-Aryan", "Gujarati"),
    "hin": ("hi", "Hindi", "Indo-European", "Indo-Aryan", "Devanagari"),
    "hrv": ("hr", "Croatian", "Indo-European", "Slavic", "Latin"),
    "ind": ("id", "Indonesian", "Austronesian", "Austronesian", "Latin"),
    "ita": ("it", "Italian", "Indo-European", "Romance", "Latin"),
    "kaz": ("kk", "Kazakh", "Turkic", "Kipchak", "Cyrillic"),
    "kir": ("ky", "Kyrgyz", "Turkic", "Kipchak", "Cyrillic"),
    "mar": ("mr", "Marathi", "Indo-European", "Indo-Aryan", "Devanagari"),
    "mkd": ("mk", "Macedonian", "Indo-European", "Slavic", "Cyrillic"),
    "msa": ("ms", "Malay", "Austronesian", "Austronesian", "Latin"),
    "nld": ("nl", "Dutch", "Indo-European", "Germanic", "Latin"),
    "nob": ("nb", "Norwegian Bokmål", "Indo-European", "Germanic", "Latin"),
    "pol": ("pl", "Polish", "Indo-European", "Slavic", "Latin"),
    "por": ("pt", "Portuguese", "Indo-European", "Romance", "Latin"),
    "ron": ("ro", "Romanian", "Indo-European", "Romance", "Latin"),
    "rus": ("ru", "Russian", "Indo-European", "Slavic", "Cyrillic"),
    "slk": ("sk", "Slovak", "Indo-European", "Slavic", "Latin"),
    "slv": ("sl", "Slovenian", "Indo-European", "Slavic", "Latin"),
    "spa": ("es", "Spanish", "Indo-European", "Romance", "Latin"),
    "srp-Cyrl": ("sr_Cyrl", "Serbian (Cyrillic)", "Indo-European", "Slavic", "Cyrillic"),
    "srp-Latn": ("sr_Latn", "Serbian (Latin)", "Indo-European", "Slavic", "Latin"),
    "swe": ("sv", "Swedish", "Indo-European", "Germanic", "Latin"),
    "tur": ("tr", "Turkish", "Turkic", "Oghuz", "Latin"),
    "ukr": ("uk", "Ukrainian", "Indo-European", "Slavic", "Cyrillic"),
    "urd": ("ur", "Urdu", "Indo-European", "Indo-Aryan", "Arabic"),
    "uzb": ("uz", "Uzbek", "Turkic", "Turkestan", "Latin"),
}


def cldr_names(identifier: str) -> dict[tuple[str, str], str]:
    """Return a locale's names of countries, languages, currencies, scripts, units and zones."""
    locale = Locale.parse(identifier)
    tables = {
        "territory": locale.territories,
        "language": locale.languages,
        "currency": locale.currencies,
        "script": locale.scripts,
        "unit": {unit: forms.get("long") for unit, forms in locale.unit_display_names.items()},
        "zone": {
            zone: forms.get("long", {}).get("standard") for zone, forms in locale.meta_zones.items()
        },
    }
    return {
        (kind, key): name for kind, table in tables.items() for key, name in table.items() if name
    }


def reduced(states: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the leading principal components, rounded to 7 bits, and each one's step size."""
    centred = states - states.mean(axis=0, dtype=np.float64)
    u, s, _ = np.linalg.svd(centred, full_matrices=False)
    scores = u[:, :COMPONENTS] * s[:COMPONENTS]
    # Dividing by the signed extreme also fixes the sign, which the SVD leaves open.
    steps = scores[np.abs(scores).argmax(axis=0), np.arange(COMPONENTS)] / 63
    return np.rint(scores / steps).astype(np.int8), np.abs(steps).astype(np.float32)


def main() -> None:
    """Write the sample."""
    parser = argparse.ArgumentParser(description="Make the demo's sample of hidden states.")
    parser.add_argument("-o", "--output", type=Path, required=True)
    output = parser.parse_args().output

    names = {label: cldr_names(row[0]) for label, row in LANGUAGES.items()}
    shared = sorted(set.intersection(*map(set, names.values())))
    texts = {label: [table[key] for key in shared] for label, table in names.items()}
    with tempfile.TemporaryDirectory() as folder:
        done = extract(MODEL, texts, folder, layers=[LAYER], batch_size=128)
        layer = done.path / done.layers[0]
        codes, steps = zip(*(reduced(np.load(layer / f"{x}.npy")) for x in texts), strict=True)
    np.savez_compressed(
        output,
        version=1,
        source=f"hidden_states[{LAYER}] of {MODEL} on Unicode CLDR {get_cldr_version()}",
        labels=list(LANGUAGES),
        columns=COLUMNS,
        groups=[row[1:] for row in LANGUAGES.values()],
        codes=codes,
        steps=steps,
    )
    print(f"{output}: {len(texts)} languages, {len(shared)} phrases, {output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
