# Obeys `/torchfork ...` comments and backport labels on pull requests.
#
# The job has a token that can write, so it checks out the default branch and never a pull request. The
# bot reads titles, comments and branch names from the event file; none of them appears in this file.
name: Bot

on:
  issue_comment:
    types: [created]
  pull_request_target:
    types: [closed, labeled]

permissions: {}

jobs:
  bot:
    # This only saves starting a runner. The bot itself decides whom and what to obey.
    if: >-
      (github.event.issue.pull_request
      && (contains(github.event.comment.body, '/torchfork') || contains(github.event.comment.body, '@torchfork')))
      || (github.event.pull_request.state == 'closed' && github.event.pull_request.labels[0])
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency:
      group: bot-${{ github.event.issue.number || github.event.pull_request.number }}
    permissions:
      contents: write
      issues: write
      pull-requests: write
      checks: read
      statuses: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install torchfork
        env:
          REQUIREMENT: ${{ vars.TORCHFORK_REQUIREMENT }}
        run: |
          if [ -f pipeline/cli/bot.py ]; then REQUIREMENT=${REQUIREMENT:-.}; fi
          pip install -- "${REQUIREMENT:?set the repository variable TORCHFORK_REQUIREMENT to where pip finds torchfork}"
      - name: Answer the event
        env:
          GITHUB_TOKEN: ${{ secrets.TORCHFORK_TOKEN || github.token }}
        # The log quotes commit messages, which the runner must not read as its own commands.
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          torchfork bot --event "$GITHUB_EVENT_PATH"
