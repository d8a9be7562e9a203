import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode

from tests.serving.support import png, running

EXAMPLES = 10
OF_A_FRAME = ("/v1/track", "/v1/preview", "/v1/detect", "/v1/report")
ANSWERS_AS_DOCUMENTED = [
    schemathesis.checks.not_a_server_error,
    schemathesis.checks.status_code_conformance,
    schemathesis.checks.content_type_conformance,
    schemathesis.checks.response_schema_conformance,
]


@pytest.mark.parametrize("mode", GenerationMode)
def test_no_generated_request_is_a_server_error(mode):
    picture, statuses = png(1), set()

    def send(case):
        answer = case.call_and_validate(server.url, checks=ANSWERS_AS_DOCUMENTED)
        statuses.add((case.path, answer.status_code))

    with running() as server:
        server.client.enroll("ana", [picture] * 3, camera="door", time=1e9)
        document = server.http.get("/openapi.json").text
        # The same, said in a way that schemathesis does not turn into an invalid schema.
        number = '{"type":"number"}'
        document = document.replace(
            f'"prefixItems":[{",".join([number] * 4)}]', f'"items":{number}'
        )
        if mode.is_negative:  # schemathesis 4.32 can crash while it mutates a binary field
            document = document.replace(',"format":"binary"', "")
            assert '"binary"' not in document
        schema = schemathesis.openapi.from_dict(json.loads(document))
        for operation in (found.ok() for found in schema.get_all_operations()):
            if mode.is_negative and not (operation.body or operation.query):
                continue
            if operation.path == "/v1/events":  # its answer has no end
                continue

            @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                send(case)
                # Random bytes are no picture, and would never reach the gallery.
                if case.media_type == "multipart/form-data" and isinstance(case.body, dict):
                    others = set(case.body) - {"frame", "boxes", "entries"}
                    own = {"frame": picture} if case.path in OF_A_FRAME else {"images": [picture]}
                    case.body = {name: case.body[name] for name in others} | own
                    send(case)

            check()
    expected = 422 if mode.is_negative else 200
    assert {(f"/v1/{path}", expected) for path in ("embed", "search", "entries")} <= statuses
