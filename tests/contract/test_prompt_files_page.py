"""The examples of docs/prompt-files.md, put together as one project."""

import re

import yaml
from support import ROOT, chat

PAGE = (ROOT / "docs/prompt-files.md").read_text("utf-8")


def test_the_examples_record_and_pass(repo, server):
    for name, text in re.findall(r"^`(prompts/\S+)`:\n\n```\w+\n(.*?)^```", PAGE, re.S | re.M):
        repo.write(name, text)
    prompts = {}
    for text in re.findall(r"^```yaml\n(prompts:.*?)^```", PAGE, re.S | re.M):
        prompts |= yaml.safe_load(text)["prompts"]
    endpoint = {"api": "openai-chat", "url": server.url, "model": "gpt-5.6-luna"}
    repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": endpoint}, "prompts": prompts})
    server.will(chat('{"legs": 8}', model="gpt-5.6-luna"))
    assert [repo.run(command).status for command in ("record", "check")] == [0, 0]
    sent = [request.body["messages"][-1]["content"] for request in server.requests]
    assert len(sent) == 8
    assert 'Find the order in Where is order 7?. Reply like {"order": {"id": 7}}.\n' in sent
    assert "Be brief and kind.\nOffer a gift card.\nReply to: It broke.\n" in sent


def test_init_prints_what_the_page_shows(repo):
    for name in ("summary.md", "triage.system.md", "triage.user.md"):
        repo.write(f"app/prompts/{name}", "Read {{ text }}")
    command, shown = re.search(r"```console\n\$ modelseam (.*?)\n(.*?)```", PAGE, re.S).groups()
    assert repo.text(*command.split()).out.startswith(shown)
