# shellcheck shell=bash
# The measure step: builds the project's image, and runs the benchmarks in it with no token.
# shellcheck disable=SC2154,SC2034 # the variables that step.sh and its other parts share

# Adds to `options`. Runs on this host take turns on a GPU, and can write nothing that is shared.
share_gpu_locks() {
  local folder=${DRPERF_LOCK_DIR:-/tmp/drperf-gpu-locks} uuid
  [[ -d $folder ]] || { mkdir -p "$folder" && chmod 1777 "$folder"; } || return 0
  for uuid in $(nvidia-smi --query-gpu=uuid --format=csv,noheader 2>/dev/null | grep '^GPU-'); do
    [[ -e $folder/$uuid.lock ]] || (umask 022 && set -o noclobber && : >"$folder/$uuid.lock") || true
  done
  options+=(--volume "$folder:/run/drperf-locks:ro,z" --env DRPERF_LOCK_DIR=/run/drperf-locks)
}

wants_gpus() { [[ -n ${INPUT_GPUS:-} || ${INPUT_CONTAINER_OPTIONS:-} =~ --gpus|nvidia ]]; }

# Adds to `options`. The runner's numbers for its GPUs hold only in a container that has them all.
choose_gpus() {
  local gpus=$INPUT_GPUS named='--gpus[= ]+"?device=|nvidia.com/gpu=[^a]'
  if [[ -n ${CUDA_VISIBLE_DEVICES+set} && ! "--gpus $gpus $INPUT_CONTAINER_OPTIONS" =~ $named ]]; then
    if [[ ${gpus#count=} =~ ^[0-9]+$ ]]; then
      CUDA_VISIBLE_DEVICES=$(cut -d, -f"1-${gpus#count=}" <<<"$CUDA_VISIBLE_DEVICES")
      gpus=all
    fi
    options+=(--env CUDA_VISIBLE_DEVICES ${CUDA_DEVICE_ORDER:+--env CUDA_DEVICE_ORDER})
  fi
  [[ -z $gpus ]] || options+=(--gpus "$gpus" --env INPUT_GPUS)
  ! wants_gpus || share_gpu_locks
}

# Sets `image`.
build_project_image() {
  local own_image base
  image=localhost/drperf-measure:$(digest "$action" "$INPUT_IMAGE" "$INPUT_PACKAGES")
  if [[ -n $INPUT_IMAGE ]]; then
    trust_in_image "$INPUT_IMAGE" || give_up "The measuring image did not build; check the input image."
    own_image=$trusting
  fi
  build_target measure --tag "$image" --build-arg "PACKAGES=${INPUT_PACKAGES//$'\n'/ }" ||
    give_up "The measuring image did not build; check the inputs image and packages."
  [[ -n $INPUT_SETUP ]] || return 0

  # The plan step has made them where it was given the input too.
  [[ -d $DRPERF_DIR/setup/project ]] ||
    container setup --network none --security-opt label=disable --env INPUT_SETUP_FILES \
      --volume "$DRPERF_DIR:$DRPERF_DIR" --entrypoint /opt/drperf/bin/python "$controller_image" \
      -I -m drperf.github.chores setup-files ||
    give_up "The input setup-files must match files on the base branch."
  printf '%s\n' "$INPUT_SETUP" >"$DRPERF_DIR/setup/command.sh"
  base=$image
  image=localhost/drperf-project:$(digest "$base" "$GITHUB_REPOSITORY" "$INPUT_SETUP")
  build --file "$action/action/setup.Dockerfile" --tag "$image" --build-arg "MEASURE_IMAGE=$base" \
    "$DRPERF_DIR/setup" || give_up "The set-up command failed."
}

run_benchmarks() {
  local image options=() own=()
  echo "::group::Build the measuring image"
  build_project_image
  echo "::endgroup::"
  choose_gpus
  route_benchmarks
  read -r -d '' -a own <<<"$INPUT_CONTAINER_OPTIONS" || true
  stop_commands
  keep_base_builds
  container measure "${options[@]}" --env INPUT_SHARD --shm-size "$INPUT_SHM_SIZE" \
    --volume "$DRPERF_DIR/plan:$DRPERF_DIR/plan:ro,z" \
    --volume "$DRPERF_DIR/results:$DRPERF_DIR/results:z" \
    "${own[@]}" "$image" action measure || explain $?
}

# Another tool has measured. The code under test wrote its files, so they are read with no token.
read_files() {
  container measure --network none --security-opt label=disable \
    --env=INPUT_{{BASE,HEAD}_FILE,{HIGHER,LOWER}_IS_BETTER,ALLOW_REMOVED} \
    --env GITHUB_WORKSPACE --volume "$GITHUB_WORKSPACE:$GITHUB_WORKSPACE:ro" \
    --volume "$DRPERF_DIR/plan:$DRPERF_DIR/plan:ro" \
    --volume "$DRPERF_DIR/results:$DRPERF_DIR/results" "$controller_image" action measure || explain $?
}

explain() {
  # Docker picks among these by the words in the error, which for a GPU are the toolkit's.
  if [[ $1 == 12[567] ]] && wants_gpus; then
    give_up "The measuring container did not start. Check nvidia-smi and the NVIDIA Container" \
      "Toolkit on the runner, and the inputs gpus and container-options."
  fi
  case $1 in
    125) give_up "The measuring container did not start; check the inputs gpus and container-options." ;;
    126) give_up "The measuring container could not run its command; check that the input image" \
      "suits this machine's architecture, and the input container-options." ;;
    127) give_up "The measuring container lacks its command; check that the input image has sh, and" \
      "that container-options mounts nothing over /opt." ;;
    137) give_up "Measuring crashed: its container was killed, as when the runner is out of memory." ;;
    *) give_up "Measuring crashed with exit status $1." ;;
  esac
}

measure() {
  measuring=true
  has_plan || return 0
  note_ending "Measuring crashed: its step ended without a word. See the job's log."
  end_if_due
  mkdir -p "$DRPERF_DIR/results"
  : >"$DRPERF_DIR/ending/started"
  [[ -n $DRPERF_USER ]] || prepare_engine
  find_engine || give_up "Neither docker nor podman works for the runner's user."
  if [[ -n ${INPUT_BASE_FILE:-}${INPUT_HEAD_FILE:-} ]]; then read_files; else run_benchmarks; fi
  note_ending
}
