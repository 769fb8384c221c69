"""The manual's recipe for Vertex AI sends what Google's SDK sends."""

import re
from contextlib import suppress

from google import genai
from google.oauth2.credentials import Credentials
from support import KEY, ROOT, error

from modelseam.files.yaml_reader import read_yaml


def test_the_recipe_has_the_sdks_path_and_key_header(repo, server):
    text = re.search(r"^vertex:\n(  .*\n)+", (ROOT / "docs/providers.md").read_text("utf-8"), re.M)[0]
    recipe = read_yaml(text.replace("https://aiplatform.googleapis.com", server.url), "recipe", [])["vertex"]
    server.will(error(400))
    repo.contract(main=recipe | {"key_env": "DEMO_KEY"}).run("probe")

    options = {"base_url": server.url, "api_version": "v1", "retry_options": {"attempts": 1}}
    client = genai.Client(
        vertexai=True, project="my-project", location="global", credentials=Credentials(KEY), http_options=options
    )
    with suppress(genai.errors.APIError):
        client.models.generate_content(model=recipe["model"], contents="Hi.")
    ours, theirs = server.requests
    assert (ours.path, ours.headers["authorization"]) == (theirs.path, theirs.headers["authorization"])
    assert "x-goog-api-key" not in ours.headers
