# Runs .ci/run: formatting, lints, the policy on dependencies, and the tests.
name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          path: plimsoll
      # Tests read third-party data from ../shared, and in CI they fail without it.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.TEST_DATA_REPOSITORY }}
          path: shared
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          sudo apt-get update
          sudo apt-get install -y docker-registry shellcheck
          # One test plays a Pod in a user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: plimsoll/.ci/run
