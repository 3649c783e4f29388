name: Dr. Perf
description: Benchmark a pull request against its base, and keep one comment that says what got slower or ran out of memory
branding:
  icon: activity
  color: red

inputs:
  token:
    description: Reads the code, watches the pull request and writes the comment. The benchmarks never get it.
    default: ${{ github.token }}
  image:
    description: The Linux image that the benchmarks run in, with any Python from 3.9. Empty means Python 3.11 and g++ on Debian.
    default: ""
  packages:
    description: What pip installs into that image, unless it is there already. May be empty.
    default: torch numpy pytest pytest-benchmark
  setup:
    description: Shell commands that install the project's dependencies. They run in base's files, into a cached layer.
    default: ""
  setup-files:
    description: The files that the set-up command needs, as git pathspecs. Empty means all, so that any change to base runs it again.
    default: ""
  gpus:
    description: The GPUs to measure on, as for `docker run --gpus`, such as `all` or `device=0,1`. Empty means none.
    default: ""
  shm-size:
    description: The size of /dev/shm, through which PyTorch's data loaders pass batches.
    default: 8g
  container-options:
    description: More `docker run` options for the measuring container, split at white space.
    default: ""
  timeout-minutes:
    description: The job's own `timeout-minutes`. Measuring then stops just before it, and the comment says that it timed out.
    default: ""
  fail-on-regression:
    description: Fail the job when the conclusion is not `pass`.
    default: "false"
  name:
    description: Gives this suite or runner a comment and a check of its own, such as `cuda-12`.
    default: ""
  config:
    description: The config file on the base branch. Empty means drperf.toml or pyproject.toml.
    default: ""
  suite:
    description: The suite's files or folders. Like the next seven, it replaces the config key of its name.
    default: ""
  comment:
    description: When to create the comment, `always`, `on-change` or `never`.
    default: ""
  check:
    description: Whether the check is `blocking`, `informational` or `off`.
    default: ""
  notify:
    description: Whether the author gets a one-line comment when the pull request first turns red.
    default: ""
  opt-in:
    description: Measure only pull requests that have the `run-perf` label.
    default: ""
  skip-drafts:
    description: Do not measure drafts.
    default: ""
  paths:
    description: Measure only pull requests that change one of these paths.
    default: ""
  shards:
    description: How many runners share the suite.
    default: ""
  history:
    description: On a push to the default branch or a schedule, add to that branch's history. Otherwise those events are ignored.
    default: "false"
  base-file:
    description: A result file that another tool wrote for base, in the workspace. With `head-file`, the two are compared and nothing is run.
    default: ""
  head-file:
    description: The same tool's result file for head.
    default: ""
  higher-is-better:
    description: Patterns, one to a line, for the benchmarks in those files whose value should go up.
    default: ""
  lower-is-better:
    description: The same for those whose value should go down.
    default: ""
  allow-removed:
    description: The same for those that may be missing from `head-file`.
    default: ""
  step:
    description: "`all`, or one of `plan`, `measure` and `publish` where each has a job of its own."
    default: all
  shard:
    description: The part of the suite that this job measures, such as `1/4`.
    default: ""
  measure-result:
    description: For `publish`, the `result` of the job that measured, which explains a job that left no reason.
    default: ""

outputs:
  conclusion:
    description: "`pass`, `fail`, `incomplete`, or `skipped` when the event called for no run."
    value: ${{ steps.publish.outputs.conclusion || steps.plan.outputs.conclusion }}
  report:
    description: The path of report.json, when there is one.
    value: ${{ steps.publish.outputs.report }}
  folder:
    description: The folder with the report, the raw samples and the logs, fit to upload as an artifact.
    value: ${{ steps.publish.outputs.folder }}
  shards:
    description: After `plan`, a JSON list of the shards to measure, for a matrix. Empty when there is nothing to measure.
    value: ${{ steps.plan.outputs.shards }}
  group:
    description: After `plan`, a concurrency group that this run shares with those that it makes pointless.
    value: ${{ steps.plan.outputs.group }}

# Composite, because a container action can ask for neither a GPU nor shared memory, and is always
# handed the host's Docker socket. `exec` lets a cancellation's signal reach the script.
runs:
  using: composite
  steps:
    - id: start
      name: Start
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" start
      env:
        INPUT_STEP: ${{ inputs.step }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_GPUS: ${{ inputs.gpus }}
        INPUT_SHM_SIZE: ${{ inputs.shm-size }}
        INPUT_TIMEOUT_MINUTES: ${{ inputs.timeout-minutes }}

    - id: plan
      name: Plan
      if: steps.start.outputs.step == 'all' || steps.start.outputs.step == 'plan'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" plan
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
        DRPERF_USER: ${{ steps.start.outputs.user }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_SETUP_FILES: ${{ inputs.setup-files }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_NOTIFY: ${{ inputs.notify }}
        INPUT_OPT_IN: ${{ inputs.opt-in }}
        INPUT_SKIP_DRAFTS: ${{ inputs.skip-drafts }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHARDS: ${{ inputs.shards }}
        INPUT_HISTORY: ${{ inputs.history }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}

    # From here on also after a cancellation, or the comment would say "running" for ever.
    - name: Pack the plan
      if: always() && steps.start.outputs.step == 'plan' && steps.plan.outputs.shards != ''
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" pack-plan
      env:
        DRPERF_DIR: ${{ steps.start.outputs.dir }}

    - id: handover
      name: Upload the plan
      if: always() && steps.start.outputs.step == 'plan' && steps.plan.outputs.shards != ''
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.start.outputs.artifact }}.plan
        path: ${{ steps.start.outputs.dir }}/plan.tar
        overwrite: true
        retention-days: 7

    - id: download
      name: Download the plan
      if: >-
        (steps.start.outputs.step == 'measure' || steps.start.outputs.step == 'publish')
        && github.event_name != 'workflow_run'
      continue-on-error: true # the next step says what to do
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ steps.start.outputs.artifact }}.plan
        path: ${{ steps.start.outputs.dir }}

    # A step of its own, so that the one which starts the benchmarks holds no secret.
    - name: Watch the pull request
      if: steps.start.outputs.step == 'all' || steps.start.outputs.step == 'measure'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" watch
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
        DRPERF_USER: ${{ steps.start.outputs.user }}

    - name: Measure
      if: steps.start.outputs.step == 'all' || steps.start.outputs.step == 'measure'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" measure
      env:
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
        DRPERF_USER: ${{ steps.start.outputs.user }}
        DRPERF_DEADLINE: ${{ steps.start.outputs.deadline }}
        DRPERF_DOWNLOAD: ${{ steps.download.outcome }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_SETUP_FILES: ${{ inputs.setup-files }}
        INPUT_GPUS: ${{ steps.start.outputs.gpus }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_SHM_SIZE: ${{ steps.start.outputs.shm-size }}
        INPUT_CONTAINER_OPTIONS: ${{ inputs.container-options }}
        INPUT_BASE_FILE: ${{ inputs.base-file }}
        INPUT_HEAD_FILE: ${{ inputs.head-file }}
        INPUT_HIGHER_IS_BETTER: ${{ inputs.higher-is-better }}
        INPUT_LOWER_IS_BETTER: ${{ inputs.lower-is-better }}
        INPUT_ALLOW_REMOVED: ${{ inputs.allow-removed }}

    - id: results
      name: Pack the results
      if: always() && steps.start.outputs.step == 'measure'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" pack-results
      env:
        DRPERF_DIR: ${{ steps.start.outputs.dir }}

    - name: Upload the results
      if: always() && steps.results.outputs.ready == 'true'
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.start.outputs.artifact }}.results${{ steps.start.outputs.index }}
        path: ${{ steps.start.outputs.dir }}/results
        overwrite: true
        retention-days: 7

    - name: Download the results
      if: steps.start.outputs.step == 'publish' && github.event_name != 'workflow_run'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.start.outputs.artifact }}.results*
        path: ${{ steps.start.outputs.dir }}/results

    # Also where the plan cannot reach a later job, which then could not end the "running".
    - id: publish
      name: Publish
      if: >-
        always() && (steps.start.outputs.step == 'all' || steps.start.outputs.step == 'publish'
        || steps.handover.outcome == 'failure')
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" publish
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
        DRPERF_USER: ${{ steps.start.outputs.user }}
        DRPERF_DOWNLOAD: ${{ steps.download.outcome }}
        DRPERF_HANDOVER: ${{ steps.handover.outcome }}
        DRPERF_JOB_STATUS: ${{ job.status }}
        INPUT_MEASURE_RESULT: ${{ inputs.measure-result }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_NOTIFY: ${{ inputs.notify }}
        INPUT_OPT_IN: ${{ inputs.opt-in }}
        INPUT_SKIP_DRAFTS: ${{ inputs.skip-drafts }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHARDS: ${{ inputs.shards }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}

    # Needs neither the controller nor an engine, either of which may be what failed.
    - name: End the comment
      if: >-
        always() && steps.publish.outcome != 'success'
        && !contains(inputs.step, 'plan') && !contains(inputs.step, 'measure')
      continue-on-error: true
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" last-resort
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
        INPUT_NAME: ${{ inputs.name }}

    - name: Upload the report
      if: always() && steps.publish.outputs.folder != ''
      continue-on-error: true # not every GitHub Enterprise Server has this kind of artifact
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.start.outputs.artifact }}.report
        path: ${{ steps.publish.outputs.folder }}
        overwrite: true

    # Nothing is published unless the workflow gives this artifact to actions/deploy-pages.
    - name: Upload the history's page
      if: always() && steps.publish.outputs.page != ''
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.start.outputs.artifact }}.page
        path: ${{ steps.publish.outputs.page }}
        overwrite: true
        retention-days: 1

    - name: Clean up
      if: always() && steps.start.outputs.dir != ''
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/action/step.sh" clean
      env:
        DRPERF_DIR: ${{ steps.start.outputs.dir }}
