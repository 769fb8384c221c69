name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - run: python scripts/test.py

  # The linters, and the tests that skip above: real model servers, PostgreSQL and act.
  everything:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Allow the network namespace that act runs in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install micromamba and run everything
        run: |
          "$CONDA/bin/conda" create --quiet --yes --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
          PATH="$PATH:$RUNNER_TEMP/mamba/bin" .ci/run

  # The action on this repository's own contract. The `$/` form that zizmor prefers cannot name a top-level action.
  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: The pinned prompts pass
        uses: ./ # zizmor: ignore[self-repository]
      - name: Edit a prompt
        run: printf ' ' >> prompts/ping.txt
      - name: The edited prompt fails
        id: edited
        continue-on-error: true
        uses: ./ # zizmor: ignore[self-repository]
      - name: It failed, and for that reason
        env:
          OUTCOME: ${{ steps.edited.outcome }}
          VERDICT: ${{ steps.edited.outputs.verdict }}
          SIGNALS: ${{ steps.edited.outputs.signals }}
        run: |
          test "$OUTCOME $VERDICT" = "failure fail"
          grep -F '"pin.changed"' <<< "$SIGNALS"
