# Opens pull requests that carry one environment's versions to the next, if its review passes.
# It needs `environments` in sebumi.yaml, and the setting "Allow GitHub Actions to create and approve pull requests".
name: sebumi promote
on:
  workflow_dispatch:
    inputs:
      from:
        description: The environment that has the versions
        required: true
[[- if .From]]
        default: [[.From]]
[[- end]]
      to:
        description: The environment that gets them
        required: true
[[- if .To]]
        default: [[.To]]
[[- end]]
permissions: {}
concurrency: sebumi-promote

jobs:
  promote:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # the branches
      pull-requests: write
      statuses: write # the commit status of each branch
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0 # soak times are read from the history
      - uses: [[.Action]]
        with:
          command: promote --pr -- "${{ inputs.from }}" "${{ inputs.to }}"
