"""Builds the image with buildah and runs it as Kubernetes would, with no container engine.

As root on Linux: `python -m tests.deploy.check_image [BASE]`. BASE is a local image to build on.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from deploy.generate import DEPLOY
from stream_nb.demo.mail import generate
from stream_nb.envelope import Envelope
from stream_nb.worker.streams import input_records
from tests.deploy.manifests import ListeningWorker, run
from tests.support.kafka_cluster import Cluster
from tests.support.programs import wait_for
from tests.support.workers import Site

IMAGE = "localhost/stream-nb-check"
MAILS = 300
# In new mount and process namespaces: a read-only root, and a tmpfs on /tmp.
_ENTER = """
root=$1 user=$2; shift 2
mount --bind "$root" "$root" && mount -o remount,bind,ro "$root"
mount --rbind /dev "$root/dev" && mount -t proc proc "$root/proc"
mount -t tmpfs -o size=128m,noexec tmpfs "$root/tmp"
exec chroot --userspec="$user" "$root" "$@"
"""


def main(base=None):
    arguments = ["--pull-never", "--build-arg", f"BASE={base}"] if base else []
    build = ["buildah", "bud", *arguments, "-f", DEPLOY / "Dockerfile", "-t", IMAGE, DEPLOY.parent]
    subprocess.run(build, check=True)
    with ExitStack() as stack:
        container = run("buildah", "from", "--pull-never", IMAGE).strip()
        stack.callback(run, "buildah", "rm", container)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = os.environ.get("STREAM_NB_TEST_BROKERS") or stack.enter_context(Cluster()).brokers
        config = json.loads(run("buildah", "inspect", container))["OCIv1"]["config"]
        check(run("buildah", "mount", container).strip(), config, Site(folder, brokers))


def check(root, config, site):
    variables = {k: v for k, v in site.environment().items() if k.startswith("STREAM_NB_")}
    variables |= dict(entry.split("=", 1) for entry in config["Env"])
    variables["NUMBA_DEBUG_CACHE"] = "1"
    isolated = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", _ENTER, "-", root]
    command = [*isolated, config["User"], *config["Entrypoint"], *config["Cmd"]]

    mails = list(islice(generate(1), MAILS))
    site.write(input_records(site.topics, [Envelope(mail, label=label) for mail, label in mails]))
    site.write(input_records(site.topics, [Envelope(mail) for mail, _ in mails]))
    started = time.monotonic()
    with ListeningWorker(command, 8380, variables, site.folder) as worker:
        cpu = worker.wait_until_ready().metric("process_cpu_seconds_total")
        print(f"Ready after {time.monotonic() - started:.1f} s, and {cpu:.1f} s of CPU.")
        site.wait_for_json(site.topics.predictions, MAILS)
        wait_for(lambda: worker.metric("stream_nb_labels_total") == MAILS, "the labels")

        pid = worker.process.pid
        first = Path("/proc", Path(f"/proc/{pid}/task/{pid}/children").read_text().strip())
        assert re.search(r"^Uid:\t10001\t", (first / "status").read_text(), re.M)
        assert os.statvfs(first / "root").f_flag & os.ST_RDONLY
        os.kill(int(first.name), signal.SIGTERM)
        assert worker.process.wait(30) == 0, worker.log()
        assert '"stopped"' in worker.log()
        assert "data loaded" in worker.log()
        compiled = re.findall(r"data saved to .*/(.*)", worker.log())
        assert not compiled, f"compile_kernels.py misses {compiled}"
    print("It learned and classified as user 10001 on a read-only root, and drained on SIGTERM.")


if __name__ == "__main__":
    main(*sys.argv[1:])
