# shellcheck shell=bash
# A throw-away host for the scripts beside this file: new namespaces, its own root, no route out.
# It needs root, iproute2, curl, jq, and cgroups v1 or hybrid. The last line printed is the result.
# Optional: TMPDIR (state), LOGS=DIR (keep logs), LIMIT=SECONDS (900), HOLD=SECONDS (stay up at the end, for nsenter).

NAME=${0##*/}
CP_IP=10.99.0.1

# Lists "MOUNTPOINT FSTYPE CONTROLLERS OWN_CGROUP" for each mounted hierarchy.
hierarchies() {
  local ctl own mnt
  while IFS=: read -r _ ctl own; do
    if [[ -z $ctl ]]; then
      mnt=$(findmnt -nf -t cgroup2 -o TARGET) && echo "$mnt cgroup2 rw $own"
    else
      mnt=$(findmnt -nf -t cgroup -O "$ctl" -o TARGET) && echo "$mnt cgroup $ctl $own"
    fi
  done </proc/self/cgroup
  return 0
}

# Makes cgroup $1. A v1 cpuset takes no process until it has CPUs and memory nodes.
make_cgroup() {
  mkdir "$1"
  if [[ -f $1/cpuset.cpus ]]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}

# outside INPUT...: starts this script again in new namespaces, with copies of the inputs in /stage/input.
outside() {
  local mnt own dir
  STATE=$(mktemp -d -t "$NAME.XXXXXX") ROOT=$STATE/root CGROUPS=() SANDBOX=
  trap cleanup EXIT
  trap 'exit 130' INT TERM HUP
  mkdir -p "$ROOT"/{stage/{bin,input,log},usr,etc/alternatives,proc,sys,dev,run,tmp,root,var/{lib,log,tmp}}
  cp "$0" "$ROOT/stage/self"
  cp "${BASH_SOURCE[0]}" "$ROOT/stage/sandbox.sh"
  cp -r "$@" "$ROOT/stage/input"
  hierarchies >"$ROOT/stage/hierarchies"
  # Children of our own cgroups, so whatever limits us limits the sandbox too.
  while read -r mnt _ _ own; do
    dir=$mnt${own%/}/${STATE##*/}
    CGROUPS+=("$dir")
    make_cgroup "$dir"
  done <"$ROOT/stage/hierarchies"
  (
    for dir in "${CGROUPS[@]}"; do echo "$BASHPID" >"$dir/cgroup.procs"; done
    exec setpriv --pdeathsig KILL unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
      env -i PATH=/stage/bin:/usr/sbin:/usr/bin HOME=/root STAGE=enter ROOT="$ROOT" \
      PROGRAMS="$PROGRAMS" HOLD="${HOLD:-0}" bash "$ROOT/stage/self"
  ) </dev/null &
  SANDBOX=$!
  local deadline=$((SECONDS + ${LIMIT:-900} + ${HOLD:-0}))
  while kill -0 "$SANDBOX" 2>/dev/null && [[ ! -e $ROOT/stage/done ]]; do
    ((SECONDS < deadline)) || { echo "FAIL: time limit" >"$ROOT/stage/result"; break; }
    sleep 1
  done
}

# The death of the sandbox's pid 1 takes its processes, mounts and networks along.
cleanup() {
  local result dir
  set +e
  trap '' INT TERM HUP
  [[ -n $SANDBOX ]] && { kill -0 "$SANDBOX" && kill -KILL "$SANDBOX"; wait "$SANDBOX"; } 2>/dev/null
  result=$(cat "$ROOT/stage/result" 2>/dev/null) || result="FAIL: sandbox ended without a result"
  for dir in "${CGROUPS[@]}"; do
    for _ in {1..100}; do
      find "$dir" -depth -type d -exec rmdir {} + 2>/dev/null
      [[ -d $dir ]] || continue 2
      sleep 0.2
    done
    result="FAIL: could not remove $dir ($result)"
  done
  [[ $result == PASS* ]] || tail -n 15 "$ROOT"/stage/log/* 2>/dev/null | cut -c1-300
  [[ -n ${LOGS:-} ]] && mkdir -p "$LOGS" && cp -rL "$ROOT"/stage/log/. "$LOGS"
  rm -rf --one-file-system "$STATE"
  echo "$NAME: $result (${SECONDS}s)"
  [[ $result == PASS* ]] && exit 0
  exit 1
}

bind_ro() { mount --bind "$1" "$2" && mount -o remount,bind,ro "$2"; }

# Runs as pid 1 of the new namespaces: builds a root that shares only read-only
# programs with the host, and moves into it.
enter() {
  local f mnt type ctl
  mount --bind "$ROOT" "$ROOT"
  cd "$ROOT"
  bind_ro /usr usr
  bind_ro /etc/alternatives etc/alternatives
  for f in bin sbin lib lib64; do ln -s "usr/$f" "$f"; done
  ln -s /run var/run
  chmod 1777 tmp var/tmp
  for f in "$PROGRAMS"/{etcd,kube{adm,let,ctl,-apiserver,-scheduler}}; do
    touch "stage/bin/${f##*/}"
    bind_ro "$f" "stage/bin/${f##*/}"
  done

  cp -L /etc/os-release etc/
  printf 'root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n' >etc/passwd
  printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
  printf 'passwd: files\ngroup: files\nhosts: files\n' >etc/nsswitch.conf
  printf '127.0.0.1 localhost\n' >etc/hosts
  : >etc/resolv.conf
  tr -d - </proc/sys/kernel/random/uuid >etc/machine-id

  mount -t tmpfs -o mode=755 tmpfs run
  mount -t tmpfs -o mode=755 tmpfs dev
  cp -a /dev/{null,zero,full,random,urandom,tty} dev/
  mkdir dev/{pts,shm}
  mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
  ln -s /proc/self/fd dev/fd
  ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr

  # Sysctls are read-only, except net.*, which belongs to our network namespace.
  # The six that the kubelet insists on are plain files holding what it wants.
  mount -t proc proc proc
  bind_ro proc/sys proc/sys
  mount --bind proc/sys/net proc/sys/net
  mount -o remount,bind,rw proc/sys/net
  [[ ! -e proc/sysrq-trigger ]] || bind_ro /dev/null proc/sysrq-trigger
  for f in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e proc/sys/${f%=*} ]] || continue
    echo "${f#*=}" >"stage/sysctl.${f//\//.}"
    mount --bind "stage/sysctl.${f//\//.}" "proc/sys/${f%=*}"
  done

  # Mounted from inside the cgroup namespace, each hierarchy shows only our subtree.
  mount -t sysfs -o ro sysfs sys
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  while read -r mnt type ctl _; do
    mkdir -p ".$mnt"
    [[ $ctl != name=* ]] || ctl=none,$ctl
    mount -t "$type" -o "$ctl" "$type" ".$mnt"
  done <stage/hierarchies

  ip link set lo up
  hostname cp
  mkdir .old
  pivot_root . .old
  cd /
  umount -l /.old
  rmdir /.old
  mount --make-rshared / # shared among ourselves only: unshare cut the tie to the host
  STAGE=inside exec setpriv --bounding-set -sys_time,-sys_module,-sys_rawio,-syslog bash /stage/self
}

STEPS=0
ok() { STEPS=$((STEPS + 1)); printf 'ok %2d  %3ds  %s\n' "$STEPS" "$SECONDS" "$*"; }
finish() {
  echo "$*" >/stage/result
  ((HOLD == 0)) || { echo "holding: $*"; sleep "$HOLD"; }
  save_logs || true
  touch /stage/done
  exit
}
fail() { trap - ERR; ((BASHPID == $$)) || exit 1; finish "FAIL: $*"; }
# await SECONDS DESCRIPTION COMMAND...: the step holds once COMMAND succeeds.
await() {
  local end=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >/stage/log/last-check 2>&1; do
    ((SECONDS < end)) || fail "$what"
    sleep 1
  done
  ok "$what"
}
check() { await 0 "$@"; }
# is WANT COMMAND...: COMMAND's output matches the glob WANT.
# shellcheck disable=SC2053
is() { local want=$1 got; shift; got=$("$@") || true; echo "want '$want', got '$got'"; [[ $got == $want ]]; }
# http_code does not verify the server, so it must never be given a token.
http_code() { curl -sk -m 5 -o /dev/null -w '%{http_code}' "$@"; }

k() { kubectl --kubeconfig /etc/kubernetes/super-admin.conf --request-timeout 10s "$@"; }
get() { local path=$1; shift; k get "$@" -o "jsonpath=$path"; }
holder_of() { get '{.spec.holderIdentity}' -n kube-system lease "$1"; }
lease_holder() { holder_of kube-controller-manager; }
# new_leader OLD: a process on cp other than OLD holds the Lease.
new_leader() { local now; now=$(lease_holder) && [[ $now == cp_* && $now != "$1" ]]; }
# kubeadm asks the internet for a version unless it is given one.
kubernetes_version() { kubeadm version -o short | grep -oE '^v[0-9]+\.[0-9]+\.[0-9]+'; }

die() { echo "$NAME: FAIL: $*" >&2; exit 2; }

# require PROGRAMS_DIR COMMAND...: checks what every script needs, and that the commands are installed.
require() {
  local f
  ((EUID == 0)) || die "needs root"
  PROGRAMS=$(realpath "$1")
  shift
  for f in unshare setpriv ip curl jq "$PROGRAMS"/{etcd,kube{adm,let,ctl,-apiserver,-scheduler}} "$@"; do
    command -v "$f" >/dev/null || die "missing $f"
  done
  [[ $(stat -fc %T /sys/fs/cgroup) == tmpfs ]] || die "needs a host with cgroups v1 or hybrid"
}
