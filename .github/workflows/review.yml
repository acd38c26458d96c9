# Lands a pull request's series on every line, runs the checks, and works out what it changes.
#
# This runs the contributor's code, so it has no secret and its token can only read. review-comment.yml
# posts the result.
name: Review

on:
  pull_request:

permissions: {}

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      # HEAD is the trial merge, and its first parent the branch that the pull request is for.
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install torchfork, and what provisions the checks' toolchains
        env:
          REQUIREMENT: ${{ vars.TORCHFORK_REQUIREMENT }}
        run: |
          if [ -f pipeline/cli/bot.py ]; then REQUIREMENT=${REQUIREMENT:-.}; fi
          pip install -- "${REQUIREMENT:?set the repository variable TORCHFORK_REQUIREMENT to where pip finds torchfork}"
          sudo apt-get update
          sudo apt-get install --yes bubblewrap debian-archive-keyring mmdebstrap uidmap
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Land, check and compare
        run: torchfork diff 'HEAD^1' HEAD --all --verify --json > "$RUNNER_TEMP/review.json"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: review
          path: ${{ runner.temp }}/review.json
