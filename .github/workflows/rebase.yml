# Moves each line to its newest upstream, and opens a pull request a line with the refreshed patches.
# It also fails while OSV lists an advisory that the project has not stored.
name: Rebase

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  rebase:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    concurrency:
      group: rebase
      queue: max
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install torchfork, and the keys that sign Debian's sources
        env:
          REQUIREMENT: ${{ vars.TORCHFORK_REQUIREMENT }}
        run: |
          if [ -f pipeline/cli/bot.py ]; then REQUIREMENT=${REQUIREMENT:-.}; fi
          pip install -- "${REQUIREMENT:?set the repository variable TORCHFORK_REQUIREMENT to where pip finds torchfork}"
          sudo apt-get update
          sudo apt-get install --yes debian-archive-keyring
      - name: Rebase each line
        env:
          GITHUB_TOKEN: ${{ secrets.TORCHFORK_TOKEN || github.token }}
        # The log quotes commit messages, which the runner must not read as its own commands.
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          torchfork bot --event "$GITHUB_EVENT_PATH"
      - name: Look for new advisories
        if: ${{ !cancelled() }}
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          torchfork advisories --all --new
