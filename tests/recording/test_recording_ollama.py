"""A program on Ollama's own SDK, recorded from a real Ollama."""

import sys

APP = """\
import ollama
SYSTEM = {"role": "system", "content": "You name capital cities."}
ask = dict(model="smollm2", messages=[SYSTEM, {"role": "user", "content": "France?"}], options={"temperature": 0})
city = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
print([each.model for each in ollama.list().models])
print("".join(each.message.content for each in ollama.chat(**ask, format=city, stream=True)))
"""


def test_it_is_recorded_replayed_refused_after_an_edit_and_probed(repo, ollama_url):
    repo.write("app.py", APP)
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"local": {"api": "ollama", "url": ollama_url}}})
    command = ["--", sys.executable, "app.py"]
    recorded = repo.run("record", *command)
    assert (recorded.status, '"city"' in recorded.err) == (0, True), recorded.out
    replayed = repo.run("check", *command)
    assert (replayed.status, replayed.signals, replayed.err) == (0, [], recorded.err)

    probed = repo.run("probe")
    assert (probed.status, [each["prompt"] for each in probed.report["results"]]) == (
        0,
        ["api-tags", "name-capital-cities"],
    )

    repo.write("app.py", APP.replace("capital", "large"))
    [finding] = repo.run("check", *command).report["findings"]
    assert (finding["signal"], finding["file"], finding["line"]) == ("mock.unmatched", "app.py", 2)
