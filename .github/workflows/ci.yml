# The same pytest suite runs on a card where there is one, and on the simulator everywhere.
# To use a card, register a self-hosted runner labelled `ascend` and set the repository variable
# ASCEND_RUNNER to true; docs/ascend.md lists what the runner needs.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # PyPI's torch brings CUDA, which torch_npu refuses to share a process with.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  ascend:
    # Not for pull requests, which would run anyone's code on the machine with the card.
    if: vars.ASCEND_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, ascend]
    timeout-minutes: 90
    env:
      CANN_SET_ENV: ${{ vars.CANN_SET_ENV || '/usr/local/Ascend/cann/set_env.sh' }}
      TORCH_VERSION: ${{ vars.ASCEND_TORCH_VERSION || '2.13.0' }}
      CMAKE_ARGS: >-
        -DHANS_NPU_CANN=ON -DCMAKE_ASC_ARCHITECTURES=${{ vars.ASCEND_ARCHITECTURE || 'dav-2201' }}
    steps:
      - uses: actions/checkout@v4
      - name: Build with CANN and test on the card
        run: |
          # shellcheck source=/dev/null
          source "$CANN_SET_ENV"
          npu-smi info
          python3 -m venv .venv
          export PATH="$PWD/.venv/bin:$PATH"
          pip install "torch==$TORCH_VERSION" "torch-npu==$TORCH_VERSION"
          scripts/setup test
          hans-npu doctor
          python -m pytest --require-npu

  simulator:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/test

  checks:
    strategy:
      fail-fast: false
      matrix:
        script:
          - check-950
          - check-install
          - check-mutation
          - check-neon
          - check-npu-module
          - check-npu-module --suite
          - check-sanitizers
          - check-transformers
          - check-workflow
          - demo
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.script == 'check-neon'
        run: sudo apt-get update && sudo apt-get install g++-aarch64-linux-gnu qemu-user --yes
      # The demo must work from a fresh clone.
      - if: matrix.script != 'demo'
        run: scripts/setup test
      - run: scripts/${{ matrix.script }}

  lint:
    runs-on: ubuntu-24.04
    # Releases of clang-format and clang-tidy disagree, and the code follows Debian 12's.
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: |
          apt-get update
          apt-get install --yes --no-install-recommends clang-format clang-tidy
          git config --global --add safe.directory "$PWD"
      - run: scripts/setup test
      - run: scripts/lint

  oldest:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: scripts/check-oldest

  vllm:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/check-vllm

  wheels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      # pyproject.toml says which wheels, and how each is tested.
      - uses: pypa/cibuildwheel@v4.4.0
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.arch }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - run: pipx run twine check --strict dist/*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
