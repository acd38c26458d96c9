# Written by `torchfork matrix --workflow`. Change fork.yaml or templates/release.yml.j2, not this file.

name: Release

on:
  workflow_dispatch:
    inputs:
      channel:
        type: choice
        options: [dev, stable]
      waiver:
        description: Why GPU results may be missing. With a reason, no GPU runner is asked for.
        type: string

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REQUIREMENT: ${{ vars.TORCHFORK_REQUIREMENT || '.' }}

jobs:
  plan:
    runs-on: ubuntu-latest

    outputs:
      builds: ${{ steps.matrix.outputs.builds }}
      gpus: ${{ steps.matrix.outputs.gpus }}
      shards: ${{ steps.matrix.outputs.shards }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfork
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/torchfork"
          "$RUNNER_TEMP/torchfork/bin/pip" install -- "$REQUIREMENT"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/torchfork/bin/torchfork" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - id: matrix
        run: |
          for kind in builds gpus shards; do
            jobs=$(torchfork matrix --github "$kind")
            echo "$kind=$jobs" >> "$GITHUB_OUTPUT"
          done

  # Outside the build's container: the checks enter toolchains of their own.
  verify:
    needs: plan
    runs-on: ["self-hosted", "build"]

    strategy:
      matrix: ${{ fromJSON(needs.plan.outputs.builds) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfork
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/torchfork"
          "$RUNNER_TEMP/torchfork/bin/pip" install -- "$REQUIREMENT"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/torchfork/bin/torchfork" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - env:
          LINE: ${{ matrix.line }}
          COMPANIONS: ${{ matrix.companions }}
        run: |
          torchfork verify --line "$LINE" --results results
          for name in $COMPANIONS; do torchfork verify --line "$LINE-$name" --results results; done
      - uses: actions/upload-artifact@v7
        with:
          name: results-verify-${{ matrix.name }}
          path: results

  build:
    needs: [plan, verify]
    if: ${{ !cancelled() && needs.verify.result == 'success' }}
    runs-on: ["self-hosted", "build"]

    container: ${{ matrix.container }}
    timeout-minutes: 1440
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.builds) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfork
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/torchfork"
          "$RUNNER_TEMP/torchfork/bin/pip" install -- "$REQUIREMENT"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/torchfork/bin/torchfork" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Build, audit and test on the CPU
        env:
          LINE: ${{ matrix.line }}
          TOOLCHAIN: ${{ matrix.toolchain }}
          PYTHON: ${{ matrix.python }}
          ARCHS: ${{ matrix.archs }}
          PROFILE: ${{ matrix.profile }}
          CCACHE_REMOTE_STORAGE: ${{ secrets.CCACHE_REMOTE_STORAGE }}
          COMPANIONS: ${{ matrix.companions }}
        run: >-
          also=(); for name in $COMPANIONS; do also+=(--companion "$name"); done;
          torchfork build --line "$LINE" --toolchain "$TOOLCHAIN" --python "$PYTHON" --arch "$ARCHS"
          --profile "$PROFILE" "${also[@]}" --results results --suite smoke --suite core --suite gloo --suite security

      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.name }}
          path: dist
          compression-level: 0
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-build-${{ matrix.name }}
          path: results
      - name: Give the container's files to the runner, whose next job must delete them
        if: ${{ always() && matrix.container }}
        run: chown -hR --reference="$GITHUB_WORKSPACE" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"

  gpu:
    needs: [plan, build]
    if: ${{ !cancelled() && needs.build.result == 'success' && inputs.waiver == '' }}
    runs-on:
      - "self-hosted"
      - "gpu"

      - ${{ matrix.gpu }}
    container:
      image: ${{ matrix.container }}
      options: --device /dev/kfd --device /dev/dri --group-add video --ipc host
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.gpus) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfork
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/torchfork"
          "$RUNNER_TEMP/torchfork/bin/pip" install -- "$REQUIREMENT"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/torchfork/bin/torchfork" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - uses: actions/download-artifact@v8
        with:
          name: wheel-${{ matrix.name }}
          path: dist
      - env:
          PYTHON: ${{ matrix.container && matrix.python && format('python{0}', matrix.python) || '' }}
          CHANNEL: ${{ inputs.channel }}
        # Exit code 4 means that this runner lacks something, such as a second GPU. Only stable needs it all.
        run: |
          try() { torchfork test "$@" --python "$PYTHON" --results results || test "$?:$CHANNEL" = 4:dev; }
          try dist/*/torch-*.whl --suite gpu --suite gpu-core --suite operators --suite models --suite multi-gpu
          for wheel in dist/*/torchvision-*.whl; do [ ! -e "$wheel" ] || try "$wheel" --suite gpu; done

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.gpu }}-${{ matrix.name }}
          path: results
      - name: Give the container's files to the runner, whose next job must delete them
        if: ${{ always() && matrix.container }}
        run: chown -hR --reference="$GITHUB_WORKSPACE" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"

  publish:
    needs: [build, gpu]

    if: ${{ !cancelled() && needs.build.result == 'success' && !contains(needs.*.result, 'failure') }}
    runs-on: ["self-hosted", "publish"]
    concurrency:
      group: publish
      queue: max  # or a waiting release is cancelled by the next
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfork
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/torchfork"
          "$RUNNER_TEMP/torchfork/bin/pip" install -- "$REQUIREMENT"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/torchfork/bin/torchfork" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - uses: actions/download-artifact@v8
        with:
          pattern: wheel-*
          path: dist
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - env:
          GITHUB_TOKEN: ${{ secrets.TORCHFORK_TOKEN || github.token }}
          INDEX: ${{ vars.TORCHFORK_INDEX }}
          CHANNEL: ${{ inputs.channel }}
          WAIVER: ${{ inputs.waiver }}
        run: >-
          torchfork release dist/*/*.whl --results results --channel "$CHANNEL" --waive-gpu="$WAIVER"
          --index "${INDEX:?set the variable TORCHFORK_INDEX to the served folder on this runner}"
          --github "$GITHUB_REPOSITORY"
