import re

import yaml

from deploy.generate import DEPLOY
from stream_nb.metrics import Metrics
from tests.deploy.manifests import run

RULES = DEPLOY / "prometheus/alerts.yml"
CASES = DEPLOY.parent / "tests/deploy/alert_cases.yml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}


def test_the_rules_pass_their_cases():
    run("promtool", "check", "rules", "--lint-fatal", RULES)
    run("promtool", "test", "rules", CASES)


def test_each_alert_has_a_case_that_fires():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == ALERTS.keys()


def test_each_alert_has_a_runbook_entry():
    entries = re.findall(
        r"^## (StreamNB\w+)$", (DEPLOY.parent / "docs/runbook.md").read_text(), re.M
    )
    assert entries == list(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"


def test_rules_and_panels_use_real_metrics_and_add_up_only_what_adds_up():
    text = RULES.read_text() + (DEPLOY / "grafana/panels.yml").read_text()
    catalogue = {metric.name: metric for metric in Metrics().catalogue}
    assert set(re.findall(r"(?<!:)stream_nb_\w+", text)) <= catalogue.keys()
    summed = re.findall(r"sum(?: by \([^)]*\) )?\(\s*(?:\w*\(\s*)?(stream_nb_\w+)", text)
    assert summed
    assert [name for name in summed if not catalogue[name].is_summed] == []
