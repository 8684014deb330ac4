name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make test-installs]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    # Both need Debian and root. The tests kill servers, whose children an init has to reap.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # .ci/check-installs has pip clone the checkout
          persist-credentials: false
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory '*'
      - run: ${{ matrix.command }}
