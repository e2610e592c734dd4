"""Schemathesis sends what the OpenAPI document allows, and what it forbids."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.app.servers import ADMIN, Server, copy_store

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def server(trained_store, tmp_path_factory):
    """Of its own, since the requests can sell out any item."""
    folder = tmp_path_factory.mktemp("generated")
    with Server(copy_store(trained_store, folder), folder) as server:
        yield server


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_every_reply_is_documented_and_none_is_a_5xx(server, mode):
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations()]
    with_input = [each for each in operations if each.body or each.path_parameters]
    before = server.metric("nextclick_requests_total")

    for operation in operations if mode is GenerationMode.POSITIVE else with_input:

        @settings(
            max_examples=25,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(mode))
        def send(case):
            case.call_and_validate(headers=ADMIN, checks=CHECKS)

        send()

    assert server.metric("nextclick_requests_total") - before > 100
    assert "Traceback" not in server.log
