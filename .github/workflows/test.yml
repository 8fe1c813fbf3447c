name: test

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

jobs:
  test:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The tests look for processes that are left behind, so something must reap those that end.
      options: --init
    timeout-minutes: 60
    steps:
      # Without git, the next step would download an archive in place of a clone.
      - name: Install git
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, lint, check the proofs and test
        run: .ci/run
