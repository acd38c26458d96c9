# Posts what review.yml found.
#
# The job has a token that can write, so it checks out the default branch and never a pull request. The
# result is unpacked outside the checkout and read as data.
name: Review comment

on:
  workflow_run:
    workflows: [Review]
    types: [completed]

permissions: {}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && contains(fromJSON('["success", "failure", "timed_out"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    timeout-minutes: 15
    concurrency:
      group: review-comment
      queue: max
    permissions:
      actions: read
      contents: read
      pull-requests: write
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
      # Without a result the comment says so, in place of that for an earlier push.
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: review
          path: ${{ runner.temp }}/review
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post the comment
        env:
          GITHUB_TOKEN: ${{ secrets.TORCHFORK_TOKEN || github.token }}
        # The log quotes the contributor's text, which the runner must not read as its own commands.
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          torchfork bot --event "$GITHUB_EVENT_PATH" --review "$RUNNER_TEMP/review/review.json"
