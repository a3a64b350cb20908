"""Writes JSON schemas of custom resources, from cloudcoil's models of their projects' CRDs.

.ci/install-deploy-tools runs it in an environment of its own.
"""

import json
import sys
from pathlib import Path

from cloudcoil.models.keda.v1alpha1 import ScaledObject, TriggerAuthentication
from cloudcoil.models.prometheus_operator.v1 import PrometheusRule, ServiceMonitor

for model in (ScaledObject, TriggerAuthentication, PrometheusRule, ServiceMonitor):
    schema = model.model_json_schema()
    for part in (schema, *schema["$defs"].values()):
        # Refuse unknown fields, as strict validation does.
        if part.get("properties"):
            part.setdefault("additionalProperties", False)
    Path(sys.argv[1], f"{model.__name__}.json").write_text(json.dumps(schema))
