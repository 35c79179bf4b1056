import json

import pytest

from tabyard.cli.agent.steps import read_steps
from tests.support.mcp import SIGN_IN, login_page

STEPS = [{"operation": "act", "actions": SIGN_IN}]


@pytest.fixture
def saved(tmp_path):
    def save(steps, encoding="utf-8"):
        path = tmp_path / "steps.json"
        path.write_text(steps if isinstance(steps, str) else json.dumps(steps, ensure_ascii=False), encoding)
        return str(path)

    return save


def test_login(operator, site, saved, tmp_path):
    steps = saved([*STEPS, {"operation": "screenshot"}])
    options = ("--read", "--format", "markdown", "--screenshots", tmp_path)
    result = operator("browse", login_page(site), "--steps", steps, *options)
    assert result.status == 0, result.err
    assert result.out.startswith("# Welcome back")
    assert '@e1 [textbox] "Email"' in result.err
    assert (tmp_path / "screenshot-1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.light
async def test_a_failed_step_stops_the_run_and_closes_the_session(operator, http, site, saved):
    steps = saved([{"type": "click", "selector": "@e9"}, *STEPS])
    result = operator("browse", login_page(site), "--steps", steps, "--read", "--json")
    answer = json.loads(result.out)
    assert (result.status, answer["success"]) == (1, False)
    assert [reply["operation"] for reply in answer["replies"]] == ["open", "snapshot", "act"]
    assert "Step 1 failed: Unknown element ref @e9" in result.err
    assert (await http.get(f"/v1/sessions/{answer['replies'][0]['sessionId']}")).json()[
        "status"
    ] == "released"


@pytest.mark.light
def test_a_page_cannot_command_the_terminal(operator, site):
    url = site.add("/", "<title>a\x1b[2Jb</title><button>c\x1b]0;x\x07</button><p>d\x9b2Je क्\u200dष</p>")
    result = operator("browse", url, "--format", "text,html")
    assert result.status == 0, result.err
    assert not set("\x1b\x07\x9b") & set(result.out + result.err)
    assert "क्\u200dष" in result.out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("steps", [STEPS, STEPS[0], {"actions": SIGN_IN}])
def test_steps_as_people_save_them(saved, steps, encoding):
    assert read_steps(saved(steps, encoding)) == STEPS


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("```json\n[]\n```", "Markdown fence"),
        ("", "not JSON at line 1"),
        ('[\n{"type": "back"},\n]', "not JSON at line"),
        ('[{"type": "back", "type": "wait"}]', "'type' twice"),
        ('["back"]', "step 1 should be a JSON object"),
        ('[{"operation": "close"}]', "one of the operations"),
        ('[{"type": "back"}, {"type": "click"}]', "step 2: actions[0].selector is required"),
        ('[{"operation": "read", "session_id": "x"}]', "names a session"),
        ('[{"operation": "act"}]', "has no actions"),
    ],
)
def test_a_bad_steps_file_is_refused_before_anything_runs(operator, site, saved, text, said):
    assert said in operator("browse", site.url(), "--steps", saved(text)).complaint()
    assert not site.requests
