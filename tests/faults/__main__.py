"""The long run: `python -m tests.faults [--client confluent] [SCENARIO...]`."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path

from tests.faults import crashes, mishaps, outages
from tests.faults.run import Run
from tests.support.kafka_cluster import Cluster

ON_ONE_BROKER = [
    crashes.kill_at_steps,
    crashes.kill_at_random,
    crashes.freeze_past_the_session_timeout,
    crashes.freeze_inside_a_transaction,
    crashes.scale_during_a_restore,
    crashes.rolling_restart,
    mishaps.reset_offsets,
    mishaps.expire_offsets,
    mishaps.lose_input_to_retention,
    mishaps.add_partitions,
    mishaps.recreate_inputs,
    mishaps.roll_back_and_forget_a_source,
    mishaps.recreate_updates,
    mishaps.trim_updates_too_far,
]
ON_THREE_BROKERS = [
    outages.kill_each_role,
    outages.stall_the_transaction_coordinator,
    outages.stop_all_brokers,
]
ENDING_IN_A_STOP = [mishaps.recreate_updates, mishaps.trim_updates_too_far]


def play(name, scenario, brokers, arguments):
    started, flags = time.monotonic(), {"kafka.client": arguments.client}
    folder = Path(tempfile.mkdtemp(prefix="stream-nb-faults-"))
    run = Run(folder, brokers, arguments.seed, flags)
    try:
        with run:
            scenario(run)
            problems = [] if scenario in ENDING_IN_A_STOP else run.finish()
    except Exception as error:
        traceback.print_exc()
        problems = [type(error).__name__]
    if problems:
        problems.append(f"logs in {folder}")
    else:
        shutil.rmtree(folder)
    history = run.history
    cells = name, len(history.labelled), len(history.unlabelled), run.kills
    result = "; ".join(problems) or "held"
    print("|", *(f"{c} |" for c in (*cells, round(time.monotonic() - started), result)), flush=True)
    return not problems


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="all by default")
    parser.add_argument("--client", choices=["kafka-python", "confluent"], default="kafka-python")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    known = [scenario.__name__ for scenario in ON_ONE_BROKER + ON_THREE_BROKERS]
    if unknown := set(arguments.scenarios) - {*known, "embedded"}:
        parser.error(f"no scenario is named {min(unknown)}: there are embedded, {', '.join(known)}")
    wanted = arguments.scenarios or [*known, "embedded"]

    print("| Scenario | Labelled | Unlabelled | SIGKILLs | Seconds | Promises |")
    print("|---|--:|--:|--:|--:|---|")
    held = []
    for nodes, scenarios in ((1, ON_ONE_BROKER), (3, ON_THREE_BROKERS)):
        if chosen := [scenario for scenario in scenarios if scenario.__name__ in wanted]:
            with Cluster(nodes) as cluster:
                for scenario in chosen:
                    bound = partial(scenario, cluster=cluster) if nodes > 1 else scenario
                    held.append(play(scenario.__name__, bound, cluster.brokers, arguments))
    if "embedded" in wanted:
        held.append(play("embedded", crashes.kill_the_embedded_worker, None, arguments))
    return not all(held)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Brokers and workers end too.
    sys.exit(main())
