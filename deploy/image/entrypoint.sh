#!/bin/sh
set -eu

# numba reads a cache only from a folder that it can write to.
if ! cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"; then
    echo "Error: $NUMBA_CACHE_DIR is not writable: mount a tmpfs or an emptyDir on /tmp" >&2
    exit 1
fi
exec stream-nb "$@"
