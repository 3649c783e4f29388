#!/usr/bin/env bash
# One step of action.yml. Each runs where it has only what it needs.
set -euo pipefail
# What is copied into an image belongs to root there, and the runner's user must still read it.
umask 022

action=$(cd "$(dirname "$0")/.." && pwd)
source "$action/action/network.sh"
source "$action/action/engine.sh"
source "$action/action/ending.sh"
source "$action/action/base_builds.sh"
source "$action/action/measure.sh"

# Drops what editors and YAML blocks add to an input: a BOM, CRs, and white space at either end.
for variable in "${!INPUT_@}"; do
  value=${!variable//$'\xef\xbb\xbf'/}
  value=${value//$'\r'/}
  value=${value#"${value%%[![:space:]]*}"}
  printf -v "$variable" %s "${value%"${value##*[![:space:]]}"}"
done

output() { printf '%s\n' "$@" >>"$GITHUB_OUTPUT"; }

# GitHub's runners keep no image between jobs, but have a Python and git that the controller can use.
install_on_host() {
  [[ ${RUNNER_ENVIRONMENT:-} == github-hosted ]] && command -v git >/dev/null &&
    python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' || return 1
  local python=$DRPERF_DIR/controller/bin/python
  (
    trust_on_host "$DRPERF_DIR/network/ca.pem"
    python3 -I -m venv --without-pip "$DRPERF_DIR/controller" &&
      bash "$action/action/install.sh" dependencies "$python" --no-compile &&
      bash "$action/action/install.sh" package "$python"
  ) && return 0
  rm -rf "$DRPERF_DIR/controller"
  return 1
}

# Runs a module of the controller, named $1 if in a container. It holds the token, so it gets none
# of the workspace, where a pull request's files or an earlier job's repository may lie.
trusted() {
  local part=$1 variable path options=()
  shift
  if [[ -d $DRPERF_DIR/controller ]]; then
    trust_on_host "$DRPERF_DIR/network/ca.pem"
    cd "$DRPERF_DIR"
    supervise env -u GITHUB_WORKSPACE controller/bin/python -I -m "$@"
    return
  fi
  find_engine || give_up "Neither docker nor podman works for the runner's user."
  # shellcheck disable=SC2154
  for variable in GITHUB_{TOKEN,EVENT_NAME,REPOSITORY,API_URL,SERVER_URL,RUN_ID} \
    "${!INPUT_@}" "${proxies[@]}"; do
    # By name only, which keeps the value off the command line.
    [[ -z ${!variable:-} ]] || options+=(--env "$variable")
  done
  for variable in GITHUB_EVENT_PATH:ro GITHUB_{OUTPUT,STEP_SUMMARY}:rw; do
    path=${variable%:*}
    [[ -z ${!path:-} ]] || options+=(--env "$path" --volume "${!path}:${!path}:${variable#*:}")
  done
  # The host's network, so that whatever way the runner reaches GitHub works in here too.
  container "$part" "${options[@]}" --network host --security-opt label=disable \
    --volume "$DRPERF_DIR:$DRPERF_DIR" --entrypoint /opt/drperf/bin/python "$controller_image" -I -m "$@"
}

# So that a measuring job can upload its reason even if the controller never runs.
output_destination() {
  local step=${INPUT_STEP:-}
  [[ ${step,,} == measure && ${INPUT_NAME:-default} =~ ^[A-Za-z0-9_-]+$ ]] || return 0
  [[ ${INPUT_SHARD:-} =~ ^[0-9]* ]]
  output step=measure "artifact=drperf.${INPUT_NAME:-default}" "index=${BASH_REMATCH[0]}"
}

start() {
  local began inputs
  printf -v began '%(%s)T' -1
  DRPERF_DIR=$(mktemp -d "$RUNNER_TEMP/drperf-XXXXXXXX")
  export DRPERF_DIR
  output "dir=$DRPERF_DIR"
  output_destination
  mkdir "$DRPERF_DIR"/{ending,network,results}
  note_ending
  authorities >"$DRPERF_DIR/network/ca.pem"
  DRPERF_USER=''
  install_on_host || prepare_engine
  # Dr. Perf's own parsers read the inputs that the engine and action.yml act on.
  if ! (trap finish EXIT && trusted inputs drperf.github.runner.engine_inputs) >"$DRPERF_DIR/inputs"; then
    cat "$DRPERF_DIR/inputs"
    note_ending "$(sed -n 's/^::error[^:]*:://p' "$DRPERF_DIR/inputs")"
    exit 2
  fi
  # The engine may have added warnings.
  inputs=$(grep -E '^(step|artifact|index|gpus|shm-size)=' "$DRPERF_DIR/inputs")
  output "user=$DRPERF_USER" "$inputs"
  inputs=$(sed -n 's/^time-limit=//p' "$DRPERF_DIR/inputs")
  output "deadline=${inputs:+$((began + inputs))}"
}

# An archive, because an artifact keeps neither empty folders, nor modes, nor links.
pack_plan() {
  [[ -f $DRPERF_DIR/plan/plan.json ]] || return 0
  mkdir -p "$DRPERF_DIR/setup"
  tar -C "$DRPERF_DIR" -cf "$DRPERF_DIR/plan.tar" plan setup
}

unpack_plan() {
  [[ -f $DRPERF_DIR/plan.tar ]] || return 0
  supervise tar -C "$DRPERF_DIR" --no-same-owner -xf "$DRPERF_DIR/plan.tar" ||
    give_up "The plan could not be unpacked."
  rm "$DRPERF_DIR/plan.tar"
}

has_plan() {
  [[ ${DRPERF_DOWNLOAD:-} != failure ]] ||
    give_up "The plan could not be downloaded. It expires after seven days; re-run all jobs," \
      "or comment /perf rerun. Else the plan job failed to upload it, or has another input name."
  unpack_plan
  [[ -f $DRPERF_DIR/plan/plan.json ]]
}

# Looks at the pull request once, and leaves a process that goes on looking while benchmarks run.
start_watching() {
  unpack_plan
  [[ -f $DRPERF_DIR/plan/plan.json && -n ${GITHUB_TOKEN:-} ]] || return 0
  mkdir "$DRPERF_DIR/watch"
  trusted look drperf.github.chores look || true
  [[ ! -s $DRPERF_DIR/watch/stop ]] || return 0
  # The runner waits for whatever holds the step's output open.
  env -u GITHUB_OUTPUT -u GITHUB_STEP_SUMMARY bash "$action/action/step.sh" keep-watching \
    </dev/null &>/dev/null &
}

# Ends what the measure step left running, and adds the reason for its end to the results.
close_results() {
  rm -rf "$DRPERF_DIR/watch"
  # Should that step have been killed outright, its container must not outlive it.
  if [[ -e $DRPERF_DIR/ending/started ]] && find_engine; then
    remove "$(name_of build)"
    remove "$(name_of measure)"
  fi
  mkdir -p "$DRPERF_DIR/results"
  chmod -R u+rwX "$DRPERF_DIR/results"
  grep -q . "$DRPERF_DIR/ending/error.txt" || return 0
  rm -rf "$DRPERF_DIR/results/ending" "$DRPERF_DIR/ending/started"
  touch "$DRPERF_DIR/ending/attempt-${GITHUB_RUN_ATTEMPT:-1}" || true # the disk may be full
  mv -T "$DRPERF_DIR/ending" "$DRPERF_DIR/results/ending"
}

# Uploading follows links, which the code under test could point at the runner's own files.
# It also prints some names, which could hold a command, and fails whole on one with a colon.
pack_results() {
  close_results
  LC_ALL=C find "$DRPERF_DIR/results" \( ! -type f ! -type d -o -name '*[!A-Za-z0-9._-]*' \) \
    -prune -exec rm -rf {} +
  output ready=true
}

# A re-run that was cancelled or lost uploads nothing, and the download gives the older artifact.
mark_older_endings() {
  local marker
  for marker in "$DRPERF_DIR"/results/{,*/}ending/attempt-*; do
    [[ ! -f $marker || ${marker##*-} == "${GITHUB_RUN_ATTEMPT:-1}" ]] ||
      sed -i '1s/^/From an earlier attempt: /' "${marker%/*}/error.txt" ||
      true
  done
}

publish() {
  if has_plan || [[ $GITHUB_EVENT_NAME == workflow_run ]]; then
    [[ -z ${INPUT_MEASURE_RESULT:-} ]] || mark_older_endings
    [[ ${DRPERF_HANDOVER:-} != failure ]] ||
      note_ending "The plan could not be uploaded. Check the storage quota for artifacts; on" \
        "Enterprise Server, use drperf init --single-job."
    close_results
    export INPUT_MEASURE_RESULT=${INPUT_MEASURE_RESULT:-${DRPERF_JOB_STATUS:-}}
    trusted publish drperf action publish
  fi
}

last_resort() {
  local reason
  reason=$(cat "${DRPERF_DIR:-/nonexistent}/ending/error.txt" 2>/dev/null) || true
  trust_on_host "${DRPERF_DIR:-/nonexistent}/network/ca.pem"
  python3 -I "$action/bot/drperf/github/last_resort.py" \
    "${reason:-Publishing failed or was cancelled. See the log of the job.}"
}

clean() {
  chmod -R u+rwX "$DRPERF_DIR"
  rm -rf "$DRPERF_DIR"/{controller,ending,inputs,network,plan,plan.tar,report-page,results,setup,watch}
}

case $1 in
  start) start ;;
  plan) trusted plan drperf action plan ;;
  pack-plan) pack_plan ;;
  watch) start_watching ;;
  keep-watching) trusted watch drperf.github.chores watch ;;
  measure) measure ;;
  pack-results) pack_results ;;
  publish) publish ;;
  last-resort) last_resort ;;
  clean) clean ;;
esac
