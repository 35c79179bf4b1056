"""What every route shares, through a real server."""

import asyncio
import json

import pytest
import websockets

from tests.support.server import running
from tests.support.waiting import until

METRICS_TOKEN = "metrics-token-for-tests"
PUBLIC_URL = "https://example.test/browsers"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with running(
        tmp_path_factory.mktemp("strict"),
        warm=0,
        rate_limit=20,
        max_body_mb=1,
        body_timeout_seconds=1,
        public_url=PUBLIC_URL,
        metrics_token=METRICS_TOKEN,
        log_level="debug",
        log_json=True,
    ) as server:
        yield server


def refusal(response, status, code, retry="false"):
    body = response.json()
    assert (response.status_code, body["code"], response.headers["x-should-retry"]) == (status, code, retry)
    assert body.keys() - {"param"} == {"error", "message", "code", "retryable"}
    return body


async def send_headers_only(server, path, *headers):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.settings["port"])
    writer.write("\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode())
    head = await reader.readuntil(b"\r\n\r\n")
    writer.close()
    return head.decode()


async def test_unknown_routes_methods_and_keys_share_one_shape(server, http):
    refusal(await http.get("/v1/nothing"), 404, "not_found")
    wrong_method = await http.put("/v1/admin/keys")
    refusal(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["allow"] == "GET, POST"
    for key in (None, "tby_wrong"):
        async with server.http(key) as stranger:
            refusal(await stranger.post("/v1/sessions", content="{broken"), 401, "unauthorized")


@pytest.mark.parametrize(("path", "status"), [("/connect", 401), ("/v1/nothing", 404)])
async def test_a_websocket_is_denied_with_an_http_refusal(server, path, status):
    with pytest.raises(websockets.InvalidStatus) as denial:
        await websockets.connect(server.url.replace("http", "ws") + path, proxy=None)
    assert denial.value.response.status_code == status
    assert json.loads(denial.value.response.body)["retryable"] is False


@pytest.mark.parametrize(
    ("body", "param", "words"),
    [
        ('{"nmae": "hunter2"}', "nmae", "not a field"),
        ("", "name", "name is required"),
        ('{"name": null}', "name", "name is required"),
        ('{"name": "a", "scopes": ["read", "hunter2"]}', "scopes[1]", "'url' or 'admin'"),
        ('{"name": "a", "expires_in_seconds": 1e12}', "expires_in_seconds", "315360000"),
        ('{"name": "a", "expires_in_seconds": true}', "expires_in_seconds", "integer"),
        ('{"name": "a", "expires_in_seconds": NaN}', None, "not valid JSON"),
        ('["hunter2"]', None, "JSON object"),
        ("name=hunter2", None, "not valid JSON"),
        (r'{"name": "hunter2\ud800"}', None, "surrogate"),
        (r'{"\udc00": 1}', None, "surrogate"),
        (b'{"name": "caf\xe9"}', None, "UTF-8"),
        pytest.param("[" * 100_000, None, "200 levels", id="nested"),
    ],
)
async def test_bad_input_names_the_field_and_limit_but_not_the_value(http, body, param, words):
    answer = await http.post("/v1/admin/keys", content=body)
    error = refusal(answer, 400, "unknown_field" if param == "nmae" else "invalid_request")
    assert error.get("param") == param
    assert words in error["message"]
    assert "hunter2" not in answer.text


async def test_the_stated_nesting_is_allowed(http):
    answer = await http.post("/v1/admin/keys", content='{"deep":' + "[" * 199 + "]" * 199 + "}")
    refusal(answer, 400, "unknown_field")


async def test_a_nul_in_a_reference_finds_nothing(http):
    refusal(await http.post("/v1/admin/projects", json={"name": "a", "organisation": "\0"}), 404, "not_found")
    for path in ("/v1/me?projectId=%00%ff", "/v1/sessions/%00%ed%a0%80"):
        refusal(await http.get(path), 404, "not_found")


@pytest.mark.parametrize("label", ["application/x-www-form-urlencoded", "text/plain", None])
async def test_json_is_read_as_people_send_it(http, label):
    body = '\ufeff{"name": "é", "scopes": null, "expires_in_seconds": 60.0}\r\n'.encode()
    made = await http.post("/v1/admin/keys/", content=body, headers={"content-type": label} if label else {})
    assert (made.status_code, made.json()["name"]) == (201, "é")
    assert made.headers["cache-control"] == "no-store"


async def test_a_large_body_is_refused_before_it_is_sent_and_strangers_sooner(strict):
    key = await strict.new_key()
    assert " 413 " in await send_headers_only(
        strict, "/v1/sessions", f"X-API-Key: {key}", "Content-Length: 2000000"
    )
    assert " 401 " in await send_headers_only(strict, "/v1/sessions", "Content-Length: 900000")

    async def unannounced():
        for _ in range(3):
            yield b" " * 500_000

    async with strict.http(key) as http:
        assert (
            "1 MB"
            in refusal(await http.post("/v1/sessions", content=unannounced()), 413, "too_large")["message"]
        )


@pytest.mark.parametrize(
    ("path", "label"),
    [("/v1/sessions", "application/json"), ("/v1/files", "multipart/form-data; boundary=b")],
)
async def test_a_body_that_never_comes_times_out(strict, path, label):
    head = await send_headers_only(
        strict, path, f"X-API-Key: {strict.key}", f"Content-Type: {label}", "Content-Length: 99"
    )
    assert " 408 " in head
    assert "x-should-retry: false" in head


async def test_a_key_past_its_rate_is_told_to_wait_but_an_upload_is_not_retried(strict):
    async with strict.http(await strict.new_key()) as http:
        for _ in range(20):  # A call with a body is counted once, though its key is checked twice.
            assert (await http.post("/v1/admin/keys", json={"name": "a", "child": True})).status_code == 201
        limited = await http.get("/v1/me")
        refusal(limited, 429, "rate_limited", retry="true")
        assert 1 <= int(limited.headers["retry-after"]) <= 60
        refusal(await http.post("/v1/files", files={"file": b"x"}), 429, "rate_limited", retry="false")


@pytest.mark.parametrize("path", ["/openapi.json", "/browsers/openapi.json/"])
async def test_the_public_url_rules_whether_or_not_its_prefix_is_stripped(strict, path):
    async with strict.http(None) as http:
        answer = await http.get(path, headers={"X-Forwarded-Host": "other.test"})
    assert answer.json()["servers"] == [{"url": PUBLIC_URL}]


@pytest.mark.parametrize(
    ("headers", "base"),
    [
        ({"Host": "[::1]:81"}, "http://[::1]:81"),
        (
            {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.test, b", "X-Forwarded-Prefix": "/x/"},
            "https://a.test/x",
        ),
        ({"Host": "a.test/<b>"}, None),
        ({"X-Forwarded-Host": "me@a.test"}, None),
        ({"X-Forwarded-Proto": "javascript"}, None),
        ({"X-Forwarded-Prefix": "/../x"}, None),
    ],
)
async def test_urls_follow_a_well_formed_request(http, headers, base):
    answer = await http.get("/openapi.json", headers=headers)
    if base:
        assert answer.json()["servers"] == [{"url": base}]
    else:
        assert refusal(answer, 400, "invalid_request")["param"] in headers


async def test_health_is_open_and_metrics_are_not(strict):
    async with strict.http(None) as http:
        assert (await http.get("/healthz")).json() == {"warm": 0}
        await http.get("/v1/sessions/some-id")
        refusal(await http.get("/metrics"), 401, "unauthorized")
        admin = await strict.new_key(scopes=["admin"])
        refusal(await http.get("/metrics", headers={"X-API-Key": admin}), 403, "forbidden")
        refusal(await http.get("/v1/me", headers={"X-API-Key": METRICS_TOKEN}), 401, "unauthorized")
        for secret in (METRICS_TOKEN, strict.key):
            text = (await http.get("/metrics", headers={"Authorization": f"Bearer {secret}"})).text
            assert (
                'tabyard_requests_total{method="GET",route="/v1/sessions/{session_id}",status="401"} 1'
                in text
            )
            assert 'tabyard_request_duration_seconds_count{method="GET",route="/healthz"}' in text
            assert 'tabyard_sessions{state="hibernated"} 0' in text
            assert "tabyard_parked_browsers 0" in text


async def test_no_key_or_token_reaches_the_log(strict):
    key = await strict.new_key()
    async with strict.http(key) as http:
        session = (await http.post("/v1/sessions")).raise_for_status().json()
        query = session["websocketUrl"].partition("?")[2]
        viewer = session["debugUrl"].removeprefix(PUBLIC_URL)
        (await http.get(viewer)).raise_for_status()
        await http.get(f"{viewer}/no/such/route?apiKey={key}")
        for address in (query, f"sessionId={session['id']}&apiKey={key}"):
            async with websockets.connect(f"{strict.connect_url}?{address}", proxy=None) as socket:
                await socket.send('{"id": 1, "method": "Browser.getVersion"}')
                await socket.recv()
        await http.post(f"/v1/sessions/{session['id']}/release")
        with pytest.raises(websockets.InvalidStatus):
            await websockets.connect(f"{strict.connect_url}?{query}", proxy=None)
        await http.get("/v1/admin/organisations")
    await until(lambda: "/v1/admin/organisations" in strict.log())
    log = strict.log()
    assert '"route": "/view/{session_id}/{token}"' in log
    assert '"level": "error"' not in log
    for secret in (key, strict.key, METRICS_TOKEN, query.rpartition("token=")[2], viewer.rpartition("/")[2]):
        assert secret not in log


async def test_the_reference_shows_our_errors_and_keys_and_needs_no_network(http):
    document = (await http.get("/openapi.json")).json()
    operations = [
        each
        for path, methods in document["paths"].items()
        if path.startswith("/v1")
        for each in methods.values()
    ]
    assert all(
        each["security"] and "default" in each["responses"] and "422" not in each["responses"]
        for each in operations
    )
    assert {"steel-api-key": ["read"]} in document["paths"]["/v1/sessions"]["get"]["security"]
    assert document["components"]["schemas"]["Error"]["required"] == ["error", "message", "code", "retryable"]
    page = await http.get("/docs")
    assert all(path in page.text for path in document["paths"])
    assert "rate_limited" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
