import pytest

from tabyard.runs import output

DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}
CIRCULAR = {"d0": {"$ref": "#/$defs/d0"}}


@pytest.mark.parametrize("definitions", [DOUBLING, CIRCULAR], ids=["doubling", "circular"])
async def test_a_schema_that_never_finishes_is_given_up(definitions, monkeypatch):
    monkeypatch.setattr(output, "CHECK_SECONDS", 0.3)
    schema = output.OutputSchema({"$ref": "#/$defs/d0", "$defs": definitions})
    assert "could not be applied" in await schema.complaint(1)
