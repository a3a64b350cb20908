import pytest

from tests.transport.rig import CLIENTS, Rig


def _rig(request, tmp_path):
    is_kafka = request.param != "sqlite"
    with Rig(
        request.param, request.getfixturevalue("brokers") if is_kafka else "", tmp_path
    ) as rig:
        yield rig


_KAFKA = [pytest.param(client, marks=pytest.mark.kafka) for client in CLIENTS]
rig = pytest.fixture(_rig, name="rig", params=["sqlite", *_KAFKA])
kafka = pytest.fixture(_rig, name="kafka", params=_KAFKA)
sqlite = pytest.fixture(_rig, name="sqlite", params=["sqlite"])
