# UNTESTED: this workflow has never run, nor have the Windows and macOS builds. Nothing is signed.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux that is to run the bundle must build it.
        os: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Qt's libraries, and a torch without CUDA to stay under a release's 2 GB
        if: runner.os == 'Linux'
        run: |
          sh packaging/system-packages.sh xvfb xdotool zstd libegl1 libxkbcommon-x11-0 \
            libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0
          pip install $(grep -o 'torch==[0-9.]*' pyproject.toml) --index-url https://download.pytorch.org/whl/cpu
      - run: pip install ".[bundle]"
      - run: python packaging/build.py --with-weights
      - if: runner.os == 'Linux'
        run: xvfb-run -a sh packaging/try-bundle.sh build/*.tar.zst
      # The Mac runners report a GPU that they cannot use. segladder tries it, and takes the CPU.
      - if: runner.os != 'Linux'
        run: |
          build/dist/segladder/segladder doctor
          build/dist/segladder/segladder demo "$RUNNER_TEMP/demo" --headless
      - if: runner.os == 'Windows'
        shell: pwsh
        run: |
          choco install innosetup --no-progress
          iscc "/DVersion=$(segladder --version)" packaging\windows\segladder.iss
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: build/segladder-*

  package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - if: runner.os == 'Linux'
        run: |
          sh packaging/system-packages.sh libegl1 libxkbcommon-x11-0 \
            libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0
          echo UV_TORCH_BACKEND=cpu >>"$GITHUB_ENV"
      - run: uv build --wheel
      - name: Run the install line, which ends with doctor
        run: uvx --isolated --managed-python -p 3.11 --from dist/*.whl segladder install
      - if: runner.os == 'Linux'
        uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl

  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [bundle, package]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes segladder-*
        env:
          GH_TOKEN: ${{ github.token }}
