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
          - check-npu-module
          - check-npu-module --suite
          - check-install
          - check-mutation
          - check-sanitizers
          - check-workflow
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/setup test
      - run: scripts/${{ matrix.script }}

  vllm:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/check-vllm
