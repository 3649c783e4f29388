name: Dr. Perf history
on:
  push:
    branches: ["main"]
  schedule: # against the last release, and to find the commit of a step that has only a range
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions: {}
concurrency: # one at a time; of the pushes that wait, only the latest is measured
  group: drperf-history-${{ github.workflow_ref }}
jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: { contents: read }
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - id: plan
        uses: OWNER/drperf@main # zizmor: ignore[unpinned-uses]
        with:
          step: plan
          history: true

  measure: # the only job that runs the project's code
    needs: plan
    if: needs.plan.outputs.shards != ''
    runs-on: ["self-hosted", "linux"]
    timeout-minutes: 120
    permissions: { contents: read }
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards || '["1/1"]') }}
    steps:
      - uses: OWNER/drperf@main # zizmor: ignore[unpinned-uses]
        with:
          step: measure
          shard: ${{ matrix.shard }}
          timeout-minutes: 120
          gpus: all
          # setup: pip install -r requirements.txt

  publish: # pushes refs/drperf/history, tells of a step, and keeps the issue on drift
    needs: [plan, measure]
    if: always() && needs.plan.outputs.shards != ''
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions: { contents: write, pull-requests: write, issues: write, checks: read }
    steps:
      - uses: OWNER/drperf@main # zizmor: ignore[unpinned-uses]
        with:
          step: publish
          measure-result: ${{ needs.measure.result }}
      # To publish the page, choose GitHub Actions in Settings > Pages. Give this job
      # `environment: github-pages`, `pages: write` and `id-token: write`, and this step:
      # - uses: actions/deploy-pages@v4
      #   with:
      #     artifact_name: drperf.default.page
