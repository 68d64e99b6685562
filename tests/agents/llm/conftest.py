from types import SimpleNamespace

import pytest


@pytest.fixture(params=["bedrock", "vertex"])
def cloud(request, api, monkeypatch, shop_settings):
    """Each cloud's own client, with credentials that need no lookup."""
    names = {"ANTHROPIC_BEDROCK_BASE_URL": api.url, "AWS_ACCESS_KEY_ID": api.key, "AWS_SECRET_ACCESS_KEY": "secret"}
    names |= {"ANTHROPIC_VERTEX_BASE_URL": f"{api.url}/v1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"}
    for name, value in (names | {"AWS_REGION": "eu-west-1", "CLOUD_ML_REGION": "europe-west1"}).items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("boto3")
    pytest.importorskip("google.auth")
    signed_in = SimpleNamespace(token=api.key, expired=False, refresh=lambda request: None)
    monkeypatch.setattr("google.auth.default", lambda **_: (signed_in, "shop"))
    return request.param
