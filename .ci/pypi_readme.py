"""pypi_readme.py README: points its relative links at the commit that GitHub Actions is building.

PyPI shows the README alone, where a relative link or picture leads nowhere.
"""

import os
import re
import sys
from pathlib import Path

LINK = re.compile(r"(!?)(\[[^\]]*\])\((?!https?:|#)([^)#]+)([^)]*)\)")


def absolute(link: re.Match[str], folder: Path) -> str:
    """Return the link with a full address. A picture's is that of the file itself."""
    picture, text, path, anchor = link.groups()
    if not (folder / path).exists():
        sys.exit(f"the README links to {path}, which does not exist")
    address = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/{view}/{GITHUB_SHA}".format(
        view="raw" if picture else "blob", **os.environ
    )
    return f"{picture}{text}({address}/{path}{anchor})"


if __name__ == "__main__":
    readme = Path(sys.argv[1])
    text = LINK.sub(lambda link: absolute(link, readme.parent), readme.read_text(encoding="utf-8"))
    readme.write_text(text, encoding="utf-8")
