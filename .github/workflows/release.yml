# Builds and tries the npm packages on each platform. For a tag such as v1.2.3, it also publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # One runner for each platform in xtask/src/dist.rs. An older Linux needs an older glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the packages, install them and run a turn
        run: cargo xtask install --only-npm
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/dist/eve-instr-*-*-*.tgz
          if-no-files-found: error
      - if: matrix.runner == 'ubuntu-22.04'
        uses: actions/upload-artifact@v6
        with:
          name: main
          path: target/dist/eve-instr-[0-9]*.tgz
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: npm
    steps:
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Check that the tag is the packages' version
        run: test -f "eve-instr-${GITHUB_REF_NAME#v}.tgz"
      - name: Publish
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          # The main package goes last, so that it never names a binary that is not there.
          for package in ./eve-instr-[a-z]*.tgz "./eve-instr-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package"
          done
