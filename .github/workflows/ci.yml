name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.stage }}, Python ${{ matrix.python }}, ${{ matrix.torch }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { stage: tests, python: "3.10", torch: torch==2.11.0, lowest: "1" }
          - { stage: tests, python: "3.11", torch: torch==2.14.1 }
          - { stage: tests, python: "3.15", torch: torch }
          - { stage: lint, python: "3.11", torch: torch==2.13.0 }
          - { stage: slow, python: "3.11", torch: torch==2.13.0 }
          - { stage: sanitize, python: "3.11", torch: torch==2.13.0 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run ${{ matrix.stage }}
        env:
          TORCH: ${{ matrix.torch }}
          LOWEST: ${{ matrix.lowest }}
