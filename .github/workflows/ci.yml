name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    # The stages take sources from Debian, and the sizes and instruction counts are those of its gcc 12.
    container:
      image: debian:12
      # Tests leave orphans for an init to collect, LeakSanitizer uses ptrace, and Chromium needs shared memory.
      options: --init --cap-add SYS_PTRACE --shm-size 1g
    env:
      CORORT_ASSUME_YES: 1
      LANG: C.UTF-8
    steps:
      # Without git, the checkout would have no history.
      - name: Install what the scripts take for granted
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends bzip2 ca-certificates git procps python3 xz-utils
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the compat stage reads the last release
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Quick stages
        if: github.event_name == 'push' || github.event_name == 'pull_request'
        run: |
          .ci/run test size core amalgamation meson
          scripts/lint.sh format layers luacheck shell workflows
      - name: All stages
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        env:
          CORORT_CI_WHOLE: 1
        run: .ci/run

  windows-msvc:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: windows-latest
    timeout-minutes: 60
    steps:
      # The tests compare output byte for byte.
      - name: Keep the line ends
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # CMake's default here is Visual Studio, which finds MSVC without a developer's prompt.
      - run: .ci/native.sh -A x64

  macos:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/native.sh
