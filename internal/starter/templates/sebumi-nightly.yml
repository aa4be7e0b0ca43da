# Rebuilds everything from nothing under the current and the next Kubernetes and Terraform, keeps one issue about what
# is broken, and opens a pull request for each update that passes.
# The last needs the setting "Allow GitHub Actions to create and approve pull requests".
name: sebumi nightly
on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:
permissions: {}
concurrency: sebumi-nightly

jobs:
  rebuild:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [[.Shards]] # count on to use more machines
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: [[.Action]]
        with:
          command: nightly --no-upgrade --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: sebumi-shard-${{ matrix.shard }}
          cache: false
          fail: false # the merged report has the verdict

  report:
    needs: rebuild
    # A shard that is missing makes the night inconclusive.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: sebumi-shard-*
          path: sebumi-shards
      - uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: sebumi-previous.json
          key: sebumi-night-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: sebumi-night-
      - id: night
        uses: [[.Action]]
        with:
          command: report merge sebumi-shards --issue --previous sebumi-previous.json
          artifact: sebumi-nightly
          cache: false
          fail: false
      - run: cp "$REPORT/report.json" sebumi-previous.json
        env:
          REPORT: ${{ steps.night.outputs.report }}
      - uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: sebumi-previous.json
          key: sebumi-night-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Fail unless the night passed
        run: test "$VERDICT" = pass
        env:
          VERDICT: ${{ steps.night.outputs.verdict }}

  upgrade:
    needs: rebuild
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write # the branches
      pull-requests: write
      statuses: write # the commit status of each branch
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: [[.Action]]
        with:
          command: upgrade --pr
          artifact: sebumi-upgrade
