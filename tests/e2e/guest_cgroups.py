"""Shell functions that make cgroups in a guest, of either version."""

# cgroup PATH [LIMIT] makes one, limit_pids PATH N limits it, and inside PATH COMMAND... uses it.
HELPERS = """
    inside() {
        sh -c '[ ! -d /pids/$0 ] || echo $$ >/pids/$0/cgroup.procs
               echo $$ >/sys/fs/cgroup/$0/cgroup.procs && exec "$@"' "$@"
    }
    uptime() { cut -d' ' -f1 /proc/uptime; }
"""
V2 = HELPERS + """
    mount -t cgroup2 none /sys/fs/cgroup
    cgroup() {
        folder=/sys/fs/cgroup
        for part in $(echo $1 | tr / ' '); do
            echo +memory +pids >$folder/cgroup.subtree_control
            folder=$folder/$part
            mkdir -p $folder
        done
        [ -z "$2" ] || echo $2 >$folder/memory.max
    }
    limit_pids() { echo $2 >/sys/fs/cgroup/$1/pids.max; }
"""
V1 = HELPERS + """
    mount -t cgroup -o memory none /sys/fs/cgroup
    echo 1 >/sys/fs/cgroup/memory.use_hierarchy
    cgroup() {
        mkdir -p /sys/fs/cgroup/$1
        [ -z "$2" ] || echo $2 >/sys/fs/cgroup/$1/memory.limit_in_bytes
    }
    mkdir /pids
    mount -t cgroup -o pids none /pids
    limit_pids() { mkdir -p /pids/$1 && echo $2 >/pids/$1/pids.max; }
"""
