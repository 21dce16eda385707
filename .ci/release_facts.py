"""What .ci/prove needs to know of pyproject.toml, and its check of what a release holds."""

import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from readme_renderer.markdown import render

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LARGEST_WHEEL = 5_000_000


def _pythons() -> list[str]:
    versions = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))
    if PROJECT["requires-python"] != f">={versions[0]}":
        sys.exit("requires-python disagrees with the classifiers")
    return versions


def oldest() -> None:
    """Print the oldest supported version of Python."""
    print(_pythons()[0])


def newest() -> None:
    """Print the newest supported version of Python."""
    print(_pythons()[-1])


def floors(*extras: str) -> None:
    """Print constraints that hold each dependency, and each of some extras, to its lower bound."""
    optional = [line for name in extras for line in PROJECT["optional-dependencies"][name]]
    for requirement in PROJECT["dependencies"] + optional:
        print(re.sub(r"\[.*\]", "", requirement).replace(">=", "=="))


def links(wheel: str) -> None:
    """Check that a wheel's description, rendered as PyPI does, has no relative link or picture."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        page = render(archive.read(name).decode().partition("\n\n")[2])
    found = re.findall(r'(?:href|src)="([^"#][^"]*)"', page)
    if relative := [link for link in found if not link.startswith("https://")]:
        sys.exit(f"on PyPI, these would lead nowhere: {relative}")
    print(f"{Path(wheel).name}: all {len(found)} links and pictures have full addresses")


def contents(sdist: str, wheel: str) -> None:
    """Check that the sdist is the repository, and that the wheel is python/ with the core."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    files = set(subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1])

    with tarfile.open(sdist) as archive:
        found = {name.partition("/")[2] for name in archive.getnames()}
    wanted = {name for name in files if not name.startswith((".ci/", ".github/"))}
    _compare(sdist, found, wanted | {"PKG-INFO"})

    with zipfile.ZipFile(wheel) as archive:
        found = {re.sub(r"_core\..*\.so$", "_core.so", name) for name in archive.namelist()}
    found = {name for name in found if not re.search(r"/$|\.dist-info/|\.libs/libgomp", name)}
    wanted = {name.removeprefix("python/") for name in files if name.startswith("python/")}
    _compare(wheel, found, wanted | {"svcca/_core.so"})

    if Path(wheel).stat().st_size >= LARGEST_WHEEL:
        sys.exit(f"{wheel} is not under {LARGEST_WHEEL:,} bytes")


def _compare(path: str, found: set[str], wanted: set[str]) -> None:
    if found != wanted:
        sys.exit(f"{path} lacks {sorted(wanted - found)}, and has extra {sorted(found - wanted)}")
    print(
        f"{Path(path).name}: the {len(found)} expected files, {Path(path).stat().st_size:,} bytes"
    )


if __name__ == "__main__":
    commands = {command.__name__: command for command in (oldest, newest, floors, links, contents)}
    commands[sys.argv[1]](*sys.argv[2:])
