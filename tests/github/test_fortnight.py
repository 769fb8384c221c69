"""The workflow that `init` writes, under act, with the manual's chat job added to it."""

import json
import re

import yaml
from act_lab import ACTION, CONTRACT
from product_copy import ROOT
from stand_in_servers import ANSWER

from modelseam.adoption.workflow import CHECKOUT

WORKFLOW = ".github/workflows/modelseam.yml"
SECOND_CASE = '      geography:\n        vars: {question: "is Paris in France?"}\n'
# One repeat tells a blip from an outage without the default's minute of waiting. tests/probing/ tests the default.
POLICY = "{version: 1, probe: {confirm: 1}}"


def add_the_manuals_chat_job(lab):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/github.md").read_text("utf-8"), re.DOTALL)
    (recipe,) = (block for block in blocks if "CHAT_WEBHOOK" in block)
    lab.write(WORKFLOW, (lab.consumer / WORKFLOW).read_text("utf-8") + recipe[recipe.index("\n  chat:") :])


def issues(lab):
    return [(issue["title"].partition(", since")[0], issue["state"]) for issue in lab.github.issues]


def test_a_fortnight_with_a_blip_an_outage_a_swap_and_a_recovery(lab):
    lab.add_project("billing", CONTRACT + SECOND_CASE)
    lab.write("billing/modelseam.policy.yml", POLICY)
    lab.model.seconds = 0.2  # or a busy machine could double a call's time, which would be drift
    lab.modelseam("init", "--action", ACTION, folder="billing")
    add_the_manuals_chat_job(lab)

    news = []

    def nights(count, result):
        for _ in range(count):
            run = lab.run("schedule")
            assert run.jobs["nightly"] == result, run.log
            if run.output("changed") == "true":
                news.append(run.output("headline"))
        return run

    assert lab.run("push").jobs == {"commit": "success"}
    assert lab.model.requests == []
    assert "```mermaid" in nights(3, "success").summary

    lab.model.blips = 1
    assert "probe.flaky" in nights(1, "success").summary
    nights(1, "success")
    assert issues(lab) == []

    lab.model.models_down = {"large"}
    assert nights(2, "failure").exit_status == 3
    outage = "billing: 0 of 2 on main, HTTP 503"
    assert (issues(lab), lab.github.issues[-1]["said"]) == ([(outage, "open")], [])
    assert lab.run("tag").jobs == {"release": "failure"}

    lab.model.models_down = set()
    nights(1, "success")
    assert issues(lab) == [(outage, "closed")]
    assert "The gate passed for v2.0.0." in lab.run("tag").printed

    lab.model.answers_as, lab.model.prompt_tokens = "small", 17
    assert nights(2, "failure").summary.count("the reply names") == 1
    swap = "billing: 0 of 2 on main, answered by small"
    assert issues(lab) == [(outage, "closed"), (swap, "open")]

    lab.model.answers_as, lab.model.prompt_tokens = None, 12
    nights(2, "success")
    assert issues(lab) == [(outage, "closed"), (swap, "closed")]

    # Another model answers under the same name. Only its tokenizer gives it away.
    lab.model.prompt_tokens = 30
    nights(2, "success")
    assert issues(lab)[2:] == [("billing: token counts changed on main", "open")]

    recovered, drifted = "billing: 2 of 2 on main, passing again", "billing: 2 of 2 on main, warning: drift.tokens"
    assert [headline.partition(", since")[0] for headline in news] == [outage, recovered, swap, recovered, drifted]
    # act runs no job after a called workflow has failed, so the next test has the posts of failed nights.
    assert lab.chat.messages == [recovered, recovered, drifted]
    lab.assert_nothing_private_is_published()


def test_the_chat_hears_of_a_failure_once(lab):
    lab.add_project()
    keys = {name: f"${{{{ secrets.{name} }}}}" for name in ("MODEL_URL", "MODEL_KEY")}
    probe = {"id": "seam", "uses": ACTION, "with": {"mode": "probe", "issue": True}, "env": keys}
    outputs = {name: f"${{{{ steps.seam.outputs.{name} }}}}" for name in ("headline", "changed")}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": [{"uses": CHECKOUT.split()[0]}, probe]}
    lab.write(WORKFLOW, yaml.safe_dump({"on": ["schedule"], "jobs": {"nightly": job}}, sort_keys=False))
    add_the_manuals_chat_job(lab)

    lab.model.models_down = {"large"}
    assert lab.run("schedule").jobs == {"nightly": "failure", "chat": "success"}
    assert lab.run("schedule").jobs == {"nightly": "failure"}
    assert lab.chat.messages == [lab.github.issues[0]["title"]]


def test_a_model_is_compared_by_hand(lab):
    lab.add_project()
    lab.modelseam("init", "--action", ACTION)
    run = lab.run("by hand", inputs={"compare": "small"})
    assert run.jobs == {"compare": "success"}, run.log
    assert all(text in run.summary for text in ("today's model", "`large`", "`small`", "Cost of 1,000 calls"))
    (report,) = lab.artifacts("report")
    assert [model["is_current"] for model in json.loads(report.read_text("utf-8"))["comparison"]["models"]] == [
        True,
        False,
    ]
    assert ANSWER.encode() not in lab.published()
    assert (lab.github.requests, list((lab.folder / "caches").iterdir())) == ([], [])


PROGRAM = """\
import json, os, urllib.request

SYSTEM = "You sort support tickets."
messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "My printer is on fire."}]
body = json.dumps({"model": "large", "messages": messages}).encode()
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["MODEL_KEY"]}
urllib.request.urlopen(urllib.request.Request(URL + "/chat/completions", body, headers))
"""


def test_a_recorded_program_with_its_url_in_the_code_is_checked_on_commits_and_before_a_release(lab):
    lab.write("app.py", PROGRAM.replace("URL", 'os.environ["MODEL_URL"]'))
    lab.modelseam(
        "init", "--action", ACTION, "--url", "${MODEL_URL}", "--key-env", "MODEL_KEY", "--", "python3", "app.py"
    )
    assert yaml.safe_load((lab.consumer / WORKFLOW).read_text("utf-8"))["jobs"]["release"]["needs"] == "commit"

    # The namespace has only loopback, so this host can be reached only through modelseam's proxy.
    contract = (lab.consumer / "modelseam.contract.yml").read_text("utf-8")
    lab.write("modelseam.contract.yml", contract.replace("${MODEL_URL}", "https://models.example/v1"))
    lab.write("app.py", PROGRAM.replace("URL", '"https://models.example/v1"'))
    pushed = lab.run("push")
    assert pushed.jobs == {"commit": "success"}, pushed.log

    lab.write("app.py", PROGRAM.replace("URL", '"https://models.example/v1"').replace("sort", "answer"))
    tagged = lab.run("tag")
    assert tagged.jobs == {"commit": "failure"}, tagged.log
    assert ("app.py", "3") in [(each["file"], each["line"]) for each in tagged.annotations("error")]
    assert "-- python3 app.py\n" in tagged.summary
