#!/usr/bin/env bash
# Starts or stops the team stack on loopback: stack.sh start|stop [postgres] [mlflow] [scheduler] [worker-N ...]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/server.env"
data=${STACK_DATA:-$here/stack}
host=127.0.0.1
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI="" MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false

fail() { echo "$1" >&2; exit 2; }

listening() { (exec 3<>"/dev/tcp/$host/$1") 2>/dev/null; }

postgres_program() {
    local program
    program=$(ls /usr/lib/postgresql/*/bin/"$1" 2>/dev/null | sort -V | tail -n 1) || program=$(command -v "$1") ||
        fail "PostgreSQL is not installed. Get it with 'apt-get install postgresql' or 'brew install postgresql'."
    shift
    # PostgreSQL refuses to run as root.
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u nobody -- "$program" "$@"); else "$program" "$@"; fi
}

database_url() { echo "postgresql+psycopg://tuner:$(cat "$data/postgres/password")@$host:$STACK_POSTGRES_PORT/$1"; }

start_postgres() {
    local cluster=$data/postgres/cluster
    postgres_program pg_ctl --version >/dev/null
    if [ ! -f "$cluster/PG_VERSION" ]; then
        mkdir -p -m 700 "$data/postgres"
        od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$data/postgres/password"
        if [ "$(id -u)" = 0 ]; then chown -R nobody "$data/postgres"; fi
        postgres_program initdb -D "$cluster" -U tuner -E UTF8 -A scram-sha-256 --pwfile "$data/postgres/password" >/dev/null
        printf 'CREATE DATABASE optuna\nCREATE DATABASE mlflow\n' | postgres_program postgres --single -D "$cluster" postgres >/dev/null 2>&1
    fi
    postgres_program pg_ctl status -D "$cluster" >/dev/null ||
        postgres_program pg_ctl start -w -s -D "$cluster" -l "$data/postgres/log" -o "-h $host -p $STACK_POSTGRES_PORT -k ''" ||
        fail "PostgreSQL did not start; see $data/postgres/log."
}

# A process id may have been reused since it was noted, so the start time must match too.
running() { [ -f "$data/$1/pid" ] && [ "$(cat "$data/$1/pid")" = "$(identity "$(cut -d' ' -f1 "$data/$1/pid")")" ]; }

identity() { ps -o stat= -p "$1" | grep -qv Z && echo "$1 $(ps -o lstart= -p "$1")"; }

# launch NAME PORT COMMAND...: in a folder and a process group of its own, waiting until PORT answers.
launch() {
    local name=$1 port=$2
    shift 2
    running "$name" && return
    [ -z "$port" ] || ! listening "$port" || fail "Port $port is in use. Change it in mlflow/server.env."
    mkdir -p "$data/$name"
    set -m
    (cd "$data/$name" && exec "$@") </dev/null >>"$data/$name/log" 2>&1 &
    set +m
    identity $! >"$data/$name/pid"
    until [ -z "$port" ] || listening "$port"; do
        running "$name" || fail "$name did not start; see $data/$name/log."
        sleep 0.2
    done
}

start() {
    case $1 in
    postgres) start_postgres ;;
    mlflow) MLFLOW_BACKEND_STORE_URI=$(database_url mlflow) launch mlflow "$STACK_MLFLOW_PORT" \
        mlflow server --app-name tuner --host $host --port "$STACK_MLFLOW_PORT" --workers 1 --artifacts-destination "$data/artifacts" ;;
    scheduler) launch scheduler "$STACK_SCHEDULER_PORT" \
        dask scheduler --host $host --port "$STACK_SCHEDULER_PORT" --no-dashboard --dashboard-address $host:0 ;;
    worker-*) OMP_NUM_THREADS=1 launch "$1" "" dask worker "tcp://$host:$STACK_SCHEDULER_PORT" \
        --host $host --nthreads 1 --no-dashboard --dashboard-address $host:0 --local-directory . --preload tuner.execution.cluster ;;
    esac
}

stop() {
    if [ "$1" = postgres ]; then
        [ ! -f "$data/postgres/cluster/postmaster.pid" ] || postgres_program pg_ctl stop -w -s -m fast -D "$data/postgres/cluster" || true
    elif running "$1"; then
        local group
        group=$(cut -d' ' -f1 "$data/$1/pid")
        kill -TERM -- "-$group"
        for _ in $(seq 50); do running "$1" && sleep 0.1; done
        kill -KILL -- "-$group" 2>/dev/null || true
    fi
}

action=${1:?Say start or stop.}
shift
if [ $# -gt 0 ]; then
    for part in "$@"; do "$action" "$part"; done
elif [ "$action" = start ]; then
    for part in postgres mlflow scheduler $(seq -f 'worker-%g' "$STACK_WORKERS"); do start "$part"; done
    (umask 077 && printf 'export TUNER_STORAGE=%s\nexport MLFLOW_TRACKING_URI=%s\n' \
        "$(database_url optuna)" "http://$host:$STACK_MLFLOW_PORT" >"$data/env")
    echo "The stack is up, with MLflow at http://$host:$STACK_MLFLOW_PORT. To use it:"
    echo "    . '$data/env'"
    echo "    tuner tune studies/delivery_time.toml --scheduler tcp://$host:$STACK_SCHEDULER_PORT"
else
    for folder in "$data"/worker-* scheduler mlflow postgres; do stop "$(basename "$folder")"; done
fi
