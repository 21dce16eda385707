name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:  # builds and tests, without publishing

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 .ci/pypi_readme.py README.md  # the wheels take it from the sdist
      - run: pipx run build --sdist
      - run: pipx run twine check --strict dist/*
      - name: The tag must name the version
        if: github.event_name == 'push'
        run: test -f "dist/svcca-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-sdist
          path: dist/*.tar.gz

  wheels:
    name: Wheels on ${{ matrix.os }}
    needs: sdist
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist-sdist
          path: dist
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install "cibuildwheel==4.4.*"
      - run: cibuildwheel dist/*.tar.gz --output-dir wheelhouse
        shell: bash
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.os }}
          path: wheelhouse/*.whl

  # The only job that may publish. It runs none of the project's code.
  publish:
    if: github.event_name == 'push'
    needs: [sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
