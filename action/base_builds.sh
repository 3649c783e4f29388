# shellcheck shell=bash
# Keeps base's build on the runner. One container writes it, and runs nothing but base's code.
# shellcheck disable=SC2154 # the variables that step.sh and its other parts share

# Through a mount that it can write to, a pull request could shape a later build of base.
lends_writable_storage() {
  local words=" ${own[*]} " mount=' (--volume[= ]|--mount[= ]|-v[= ]?)([^ ]+)'
  [[ ! $words =~ \ --(volumes-from|privileged)|SYS_ADMIN ]] || return 0
  while [[ $words =~ $mount ]]; do
    words=${words#*"${BASH_REMATCH[0]}"}
    [[ ${BASH_REMATCH[2]} =~ [:,](ro|readonly)(=true|=1)?(,|$)|type=tmpfs ]] || return 0
  done
  return 1
}

# Removes the folders in $1 that were used longest ago, until at most 100 fit in $2 bytes.
prune_base_builds() {
  local folder size used=0 count=0
  while IFS= read -r folder; do
    size=$(du -sk "$folder" 2>/dev/null | cut -f1) || true
    used=$((used + ${size:-0}))
    ((used * 1024 <= $2 && ++count <= 100)) || { chmod -R u+rwX "$folder" && rm -rf "$folder"; } || true
  done < <(ls -dt "$1"/base-* 2>/dev/null)
}

# Adds to `options`. Each base has a folder of its own, since one pull request can be another's base.
keep_base_builds() {
  local base capacity folder inside=/run/drperf-base-builds
  local top=${DRPERF_CACHE_DIR:-${RUNNER_TOOL_CACHE:+$RUNNER_TOOL_CACHE/drperf}}
  [[ $top == /* && ${RUNNER_ENVIRONMENT:-} != github-hosted && -f $DRPERF_DIR/plan/builds ]] || return 0
  read -r capacity base <"$DRPERF_DIR/plan/builds"
  [[ $capacity =~ ^[0-9]+$ ]] && ! lends_writable_storage || return 0
  folder=$top/base-$(printf '%s\0' "$GITHUB_REPOSITORY" "$base" "$image" "${own[@]}" | sha256sum | cut -c1-64)
  (umask 077 && mkdir -p "$folder/builds" && touch "$folder") || return 0
  # A build that failed or cannot be kept would else be run twice in every job.
  [[ ! -e $folder/nothing ]] || return 0
  container build "${options[@]}" --shm-size "$INPUT_SHM_SIZE" "${own[@]}" \
    --volume "$DRPERF_DIR/plan:$DRPERF_DIR/plan:ro,z" \
    --volume "$folder/builds:$inside:z" --env "DRPERF_BASE_BUILDS=$inside" \
    --entrypoint /opt/drperf/bin/python "$image" -I -m drperf.github.chores build-base || true
  # Nothing that base started may still write while head's code runs.
  remove "$(name_of build)"
  prune_base_builds "$top" "$capacity"
  if [[ -n $(find "$folder/builds" -maxdepth 1 -name '*.zip' 2>/dev/null) ]]; then
    options+=(--volume "$folder/builds:$inside:ro,z" --env "DRPERF_BASE_BUILDS=$inside")
  else
    (umask 077 && mkdir -p "$folder" && : >"$folder/nothing") || true
  fi
}
