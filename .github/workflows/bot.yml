# Obeys `/torchfork ...` comments and backport labels on pull requests.
#
# The job has a token that can write, so it checks out the default branch and never a pull request. The
# bot reads titles, comments and branch names from the event file; none of them appears in this file.
name: Bot

on:
  issue_comment:
    types: [created]
  # A merge is seen by its push, since GitHub blocks pull_request_target on public repositories by default.
  push:
    branches: ["**", "!backport/**", "!rebase/**"]
  # Where the repository allows it, this also serves a later label, and a pull request that was closed by hand.
  pull_request_target:
    types: [closed, labeled]

permissions: {}

jobs:
  merged:
    if: github.event_name == 'push' && !github.event.deleted
    runs-on: ubuntu-latest
    permissions:
      pull-requests: read
    outputs:
      number: ${{ steps.pull.outputs.number }}
    steps:
      - id: pull
        name: Find the labelled pull request that this push has merged
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" > pulls.json
          jq -r 'first(.[] | select(.merged_at and .merge_commit_sha == env.GITHUB_SHA and .labels[0]))
            | "number=\(.number)"' pulls.json >> "$GITHUB_OUTPUT"

  bot:
    needs: merged
    # This only saves starting a runner. The bot itself decides whom and what to obey.
    if: >-
      !cancelled() && (needs.merged.outputs.number
      || (github.event.pull_request.state == 'closed' && github.event.pull_request.labels[0])
      || (github.event.issue.pull_request
      && (contains(github.event.comment.body, '/torchfork') || contains(github.event.comment.body, '@torchfork'))))
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency:
      group: bot-${{ github.event.issue.number || github.event.pull_request.number || needs.merged.outputs.number }}
      queue: max  # or a waiting command is cancelled by the next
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
          ref: ${{ github.event.repository.default_branch }}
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
          MERGED: ${{ needs.merged.outputs.number }}
        # The log quotes commit messages, which the runner must not read as its own commands.
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          event=$GITHUB_EVENT_PATH
          if [ -n "$MERGED" ]; then
            event=$RUNNER_TEMP/merged.json
            jq '{repository, action: "closed", pull_request: {number: (env.MERGED | tonumber), state: "closed"}}' \
              "$GITHUB_EVENT_PATH" > "$event"
          fi
          torchfork bot --event "$event"
