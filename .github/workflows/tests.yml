# The tests that need no server, client or outside data. `.ci/run` runs all of them, on Debian.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: make .venv/dev.stamp
      - name: Lint
        if: runner.os == 'Linux'
        run: make lint
      # Without CI in the environment, a test that lacks a program or data skips instead of failing.
      - name: Test
        run: >-
          env -u CI .venv/bin/pytest -n 3
          tests/quick
          tests/end_to_end/systems
          tests/end_to_end/test_{fresh,whole,once,small,true,fits,budgeted,harmless,yours_excluded}.py
          tests/end_to_end/push/test_{daemon,mirrors,worktrees}.py

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
        with:
          paths: rules
