"""Two real workers, started from the manifests and scraped under load by a real Prometheus."""

import json
import re
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import pytest
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from deploy.generate import DEPLOY
from stream_nb.demo.mail import generate
from stream_nb.envelope import Envelope
from stream_nb.metrics import MAX_SOURCES, Metrics
from stream_nb.records import Outgoing
from stream_nb.worker.streams import input_records
from tests.deploy.manifests import Pod, build, run
from tests.support.programs import free_port, require, wait_for
from tests.support.workers import Site

pytestmark = pytest.mark.kafka
ROUNDS, PER_ROUND = 5, 200
PRIVATE = "private-name"
HEADERS = {"Authorization": "Bearer token", "Content-Type": "message/rfc822"}
VARIABLES = {"$namespace": "compose", "$job": "stream-nb", "$__rate_interval": "10m"}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, brokers):
    folder = tmp_path_factory.mktemp("fleet")
    site = Site(folder, brokers, {"snapshots.every_seconds": 2}, create=False)
    secrets = {"stream-nb-secrets": {"STREAM_NB_HTTP_TOKEN": "token"}}
    job, pod = (
        Pod(build("default"), kind, folder, secrets, site.environment())
        for kind in ("Job", "Deployment")
    )
    job.run()
    with ExitStack() as stack:
        workers = [stack.enter_context(pod.start()) for _ in range(2)]
        query = start_prometheus(stack, folder, workers)
        for worker in workers:
            worker.wait_until_ready()
        wait_for(lambda: total(query, "stream_nb_ready") == 2, "both to be scraped", 60, 0.25)
        wait_for(lambda: all(map(owns_labels, workers)), "the partitions to be shared", 60, 0.25)
        taught = load(site, workers)
        yield SimpleNamespace(pod=pod, workers=workers, query=query, taught=taught)


def owns_labels(worker):
    events = [json.loads(line) for line in worker.log().splitlines() if "assigned" in line]
    return events and events[-1]["labelled"] == 3


def start_prometheus(stack, folder, workers):
    """With Compose's configuration, but quicker. Gives a function that queries it."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    targets = [worker.url.removeprefix("http://") for worker in workers]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = targets
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [require("prometheus"), *options, f"--web.listen-address={address}"]
    log = stack.enter_context((folder / "prometheus.log").open("w"))
    process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log))
    stack.callback(process.kill)
    wait_for(lambda: "Server is ready" in (folder / "prometheus.log").read_text(), "Prometheus")

    def query(expression):
        url = f"http://{address}/api/v1/query"
        answer = requests.get(url, {"query": expression}, timeout=30).json()
        assert answer["status"] == "success", answer
        return [
            (series["metric"], float(series["value"][1])) for series in answer["data"]["result"]
        ]

    return query


def total(query, expression):
    return sum(value for _, value in query(expression))


def load(site, workers):
    """Gives the number of labels by class. Each has its own id and source, to be left out."""
    mails, taught = enumerate(generate()), Counter()
    for _ in range(ROUNDS):
        lessons = [
            Envelope(mail, f"{PRIVATE}-{n}", label, source=f"feed-{n}")
            for n, (mail, label) in islice(mails, PER_ROUND)
        ]
        taught.update(lesson.label for lesson in lessons)
        questions = [Envelope(lesson.message, lesson.id, tenant=PRIVATE) for lesson in lessons]
        empty = Outgoing(site.topics.unlabelled, b"")
        site.write([*input_records(site.topics, lessons + questions), empty])
        for worker in workers:
            url = f"{worker.url}/v1/classify"
            requests.post(url, lessons[0].message, headers=HEADERS, timeout=30).raise_for_status()
        time.sleep(1)  # A rate needs several scrapes.
    return taught


def test_the_fleet_counts_each_event_once(fleet):
    sent = ROUNDS * PER_ROUND
    expected = {
        "sum(stream_nb_labels_total)": sent,
        "sum(stream_nb_tested_total)": sent,
        "sum(stream_nb_source_tested_total)": sent,
        'sum(stream_nb_predictions_total{interface="stream"})': sent,
        'sum(stream_nb_predictions_total{interface="http"})': 2 * ROUNDS,
        "sum(stream_nb_dead_letters_total)": ROUNDS,
        'min(stream_nb_class_messages{class="spam"})': fleet.taught["spam"],
        'max(stream_nb_class_messages{class="spam"})': fleet.taught["spam"],
        'count(stream_nb_labels_total{outcome="learned"} > 0)': 2,
    }
    for expression, value in expected.items():
        wait_for(lambda: total(fleet.query, expression) >= value, expression, 60, 0.25)  # noqa: B023
    assert {expression: total(fleet.query, expression) for expression in expected} == expected


def test_the_digests_are_compared_and_no_alert_is_due(fleet):
    caught_up = "stream_nb_audit_offset == scalar(max(stream_nb_model_offset))"
    wait_for(lambda: len(fleet.query(caught_up)) == 2, "an audit on both", 60, 0.25)
    digests = fleet.query("namespace_job:stream_nb_audit_digest:most_at_one_offset")
    assert [count for _, count in digests] == [1]
    assert fleet.query('ALERTS{alertstate="firing"}') == []
    wait_for(lambda: not fleet.query("ALERTS"), "no alert to be pending", 20, 0.25)


def test_every_query_of_the_dashboard_has_data(fleet):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert len(queries) > 25
    for query in queries:
        query = re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query)
        # NaN, which a quantile of nothing gives, is not at least 0.
        wait_for(lambda: any(v >= 0 for _, v in fleet.query(query)), query, 20, 0.25)  # noqa: B023


def test_metrics_are_well_named_bounded_and_all_in_the_catalogue(fleet):
    text = fleet.workers[0].get("/metrics")[1]
    run("promtool", "check", "metrics", input=text)
    assert PRIVATE not in text
    families = [f for f in text_string_to_metric_families(text) if f.name.startswith("stream_nb")]
    shown = {f.name + "_total" * (f.type == "counter") for f in families}
    assert shown == {metric.name for metric in Metrics().catalogue}
    sources = {sample.labels.get("source") for f in families for sample in f.samples} - {None}
    assert "other" in sources
    assert len(sources) <= MAX_SOURCES + 1


def test_the_probes_pass_without_the_token_and_a_worker_drains_in_time(fleet):
    """Last, since it stops a worker."""
    container, worker = fleet.pod.container, fleet.workers[0]
    for name in ("startupProbe", "readinessProbe", "livenessProbe"):
        probe = container[name]["httpGet"]
        assert probe["port"] == container["ports"][0]["name"]
        assert worker.get(probe["path"])[0] == 200
    assert worker.get("/v1/model")[0] == 401

    pause = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    worker.process.terminate()
    assert worker.process.wait(fleet.pod.spec["terminationGracePeriodSeconds"] - pause) == 0
