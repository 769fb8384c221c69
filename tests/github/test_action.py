"""The composite action, under act, from a consumer's repository."""

import json
import shutil
import sys

import pytest
import yaml
from act_lab import ACTION, CONTRACT
from stand_in_servers import ANSWER, KEY, TOKEN

from modelseam.adoption.workflow import CHECKOUT

KEYS = {"MODEL_URL": "${{ secrets.MODEL_URL }}", "MODEL_KEY": "${{ secrets.MODEL_KEY }}"}
SHOW_OUTPUTS = {
    "if": "always()",
    "env": {name.upper(): f"${{{{ steps.seam.outputs.{name} }}}}" for name in ("verdict", "signals", "report")},
    "run": 'echo "verdict=$VERDICT"; echo "signals=$SIGNALS"; echo "report=$(tr -d "\\n" < "${REPORT:-/dev/null}")"',
}


def action(inputs=None, **step):
    return {"id": "seam", "uses": ACTION, "with": inputs or {}, **step}


def run_steps(lab, event, *steps):
    job = {"runs-on": "ubuntu-latest", "steps": [{"uses": CHECKOUT.split()[0]}, *steps, SHOW_OUTPUTS]}
    workflow = {"on": ["push", "pull_request", "schedule"], "jobs": {"contract": job}}
    lab.write(".github/workflows/modelseam.yml", yaml.safe_dump(workflow))
    return lab.run(event)


def test_a_push_passes_with_no_key_and_no_request(lab):
    lab.add_project()
    run = run_steps(lab, "push", action())
    assert run.passed, run.log
    assert (run.shown("verdict"), run.shown("signals")) == ("pass", "[]")
    assert "modelseam check passed" in run.summary
    assert run.annotations("error") == run.annotations("warning") == lab.model.requests == []


def test_one_added_space_fails_with_an_annotation_a_summary_and_outputs(lab):
    lab.add_project("my service")
    lab.write("my service/prompts/answer.txt", "Answer in JSON.\n{{ question }} \n")
    run = run_steps(lab, "pull_request", action({"working-directory": "my service"}))
    assert (run.passed, run.exit_status) == (False, 1), run.log
    (annotation,) = run.annotations("error")
    assert (annotation["file"], annotation["line"]) == ("my service/prompts/answer.txt", "2")
    assert "pin.changed" in annotation["title"]
    assert all(text in run.summary for text in ("pin.changed", "```diff", "modelseam record"))
    assert (run.shown("verdict"), json.loads(run.shown("signals"))) == ("fail", ["pin.changed"])
    assert json.loads(run.shown("report"))["verdict"] == "fail"


@pytest.mark.parametrize(("mode", "event"), [("probe", "pull_request"), ("gate", "push")])
def test_a_live_mode_is_refused_on_a_commit(lab, mode, event):
    lab.add_project()
    run = run_steps(lab, event, action({"mode": mode}, env=KEYS))
    assert (run.exit_status, run.shown("verdict")) == (2, "error"), run.log
    assert event in run.annotations("error")[0]["message"]
    assert lab.model.requests == []


@pytest.mark.parametrize(("event", "inputs"), [("schedule", {}), ("push", {"allow-events": "push"})])
def test_it_probes_on_an_allowed_event(lab, event, inputs):
    lab.add_project()
    run = run_steps(lab, event, action({"mode": "probe", **inputs}, env=KEYS))
    assert run.passed, run.log
    assert "is 2+2 4?" in str([request.body for request in lab.model.requests])
    assert json.loads(run.shown("report"))["results"][0]["status"] == "accepted"
    assert ANSWER not in run.shown("report")
    assert lab.github.requests == []


def test_the_price_list_is_installed_for_a_limit_on_cost(lab):
    unpriced = CONTRACT.replace("large, price: {input: 1, output: 2}", "gpt-4o")
    lab.add_project(contract=unpriced)
    limited = unpriced.replace("${MODEL_URL}", "https://api.openai.com/v1") + "limits: {cost: 0.0000001}\n"
    lab.write("modelseam.contract.yml", limited)
    run = run_steps(lab, "push", action())
    assert json.loads(run.shown("signals")) == ["usage.over_cost"], run.log


def test_botocore_is_installed_to_sign_for_bedrock(lab):
    bedrock = '{api: bedrock, url: "${MODEL_URL}", model: large, price: {input: 1, output: 2}}'
    lab.write("modelseam.contract.yml", f"version: 1\nendpoints:\n  main: {bedrock}\n")
    aws = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_EC2_METADATA_DISABLED": "true"}
    run = run_steps(lab, "schedule", action({"mode": "probe"}, env=KEYS | aws | {"AWS_DEFAULT_REGION": "us-east-1"}))
    assert [request.authorization.split()[0] for request in lab.model.requests][:1] == ["AWS4-HMAC-SHA256"], run.log


def test_include_content_puts_the_reply_in_the_report(lab):
    lab.add_project()
    run = run_steps(lab, "schedule", action({"mode": "probe", "include-content": True}, env=KEYS))
    assert json.loads(run.shown("report"))["results"][0]["value"] == {"answer": ANSWER}


def test_an_outage_is_status_3_and_an_echoed_key_is_not_in_the_summary(lab):
    lab.add_project()
    lab.model.models_down = {"large"}
    run = run_steps(lab, "schedule", action({"mode": "probe"}, env=KEYS))
    assert (run.exit_status, run.shown("verdict")) == (3, "fail"), run.log
    assert [annotation["title"] for annotation in run.annotations("error")] == ["error.server"]
    assert "No capacity" in run.summary
    assert KEY not in run.summary


def test_the_contract_and_policy_inputs_name_other_files(lab):
    lab.add_project("llm")
    (lab.consumer / "llm/modelseam.contract.yml").rename(lab.consumer / "llm/$(exit 9) seam.yml")
    lab.write("llm/prompts/unused.txt", "Nothing uses this.\n")
    lab.write("lenient.yml", "{version: 1, signals: {prompt.unlisted: open}}")
    run = run_steps(lab, "push", action({"contract": "llm/$(exit 9) seam.yml", "policy": "lenient.yml"}))
    assert (run.passed, run.shown("verdict")) == (True, "warn"), run.log
    assert [annotation["file"] for annotation in run.annotations("warning")] == ["llm/prompts/unused.txt"]


@pytest.mark.parametrize(
    ("inputs", "advice"),
    [
        ({"mode": "porbe"}, "use check, probe, gate or compare"),
        ({"mode": "compare"}, "`model` or `with-endpoint`"),
        ({"mode": "probe", "model": "small"}, "needs `mode: compare`"),
        ({"mode": "probe", "command": "true"}, "needs `mode: check`"),
        ({"issue": "yes please"}, "use true or false"),
        ({"working-directory": "nowhere"}, "no folder"),
    ],
)
def test_a_bad_input_is_status_2(lab, inputs, advice):
    run = run_steps(lab, "schedule", action(inputs))
    assert (run.exit_status, run.shown("verdict"), run.shown("signals")) == (2, "error", "[]"), run.log
    assert advice in run.annotations("error")[0]["message"]


APP = """\
import json, os, urllib.request

messages = [{"role": "user", "content": "Answer in JSON.\\nis 2+2 4?\\n"}]
body = json.dumps({"model": "large", "messages": messages}).encode()
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"}))
print("app=" + json.load(reply)["choices"][0]["message"]["content"])
"""


def test_the_command_runs_against_the_mock_without_the_token(lab):
    lab.add_project()
    lab.write("app.py", APP)
    run = run_steps(lab, "push", action({"command": 'python3 app.py | cat\nenv > "$LAB/env.txt"', "issue": True}))
    assert run.passed, run.log
    assert json.loads(run.shown("app")) == {"answer": ANSWER}
    assert run.summary.count("## ✅ modelseam") == 1
    environment = (lab.folder / "env.txt").read_text()
    assert f"MODELSEAM_GITHUB_TOKEN={TOKEN}" not in environment
    assert "modelseam-libraries" not in environment


def test_a_command_that_fails_inside_a_pipe_fails_the_step(lab):
    lab.add_project()
    lab.write("app.py", APP)
    run = run_steps(lab, "push", action({"command": "python3 app.py\n(exit 7) | cat\necho went on"}))
    assert (run.passed, run.shown("verdict")) == (False, "fail"), run.log
    assert "status 7" in run.summary
    assert "went on" not in run.printed


def show_environment(name):
    return {"run": f'echo "{name}=$PATH $(env | grep -E "^(PYTHON|MODELSEAM|LD_)" | xargs) $(git status -s | xargs)"'}


def test_it_installs_once_in_a_job_and_leaves_the_users_environment_alone(lab):
    lab.add_project()
    for name in ("pip", "click", "yaml", "inputs", "sitecustomize"):
        lab.write(f"{name}.py", "raise SystemExit('this module belongs to the user')")
    awkward = {"PYTHONPATH": ".", "PIP_REQUIRE_VIRTUALENV": "1", "PIP_USER": "1", "PIP_CONSTRAINT": "nowhere.txt"}
    size = {"run": 'echo "mebibytes=$(du -sm "$RUNNER_TEMP"/modelseam-libraries-* | cut -f 1 | xargs)"'}
    steps = [show_environment("before"), action(id="first", env=awkward), action(), show_environment("after"), size]
    run = run_steps(lab, "push", *steps)
    assert run.passed, run.log
    assert run.shown("before") == run.shown("after")
    assert run.printed.count("Installing modelseam's libraries") == 1
    assert "Fetched a Python" not in run.printed
    assert int(run.shown("mebibytes")) < 35


def test_it_fetches_a_python_when_the_runners_will_not_do(lab, newest_python):
    lab.add_project()
    lab.set_runner_python("exit 1")
    lab.fetched_python = newest_python
    run = run_steps(lab, "push", show_environment("before"), action(), show_environment("after"))
    assert (run.passed, run.shown("verdict")) == (True, "pass"), run.log
    assert "Fetched a Python" in run.printed
    assert run.shown("before") == run.shown("after")


def test_a_fetched_python_finds_its_shared_library_and_the_command_does_not_inherit_that(lab):
    lab.add_project()
    lab.write("app.py", APP)
    lab.set_runner_python("exit 1")
    home = lab.folder / "tool cache"
    lab.fetched_python = home / "bin/python"
    lab.fetched_python.parent.mkdir(parents=True)
    needs_its_library = f'case "$LD_LIBRARY_PATH" in "{home}/lib"*) exec {sys.executable} "$@";; esac; exit 127'
    lab.fetched_python.write_text(f"#!/bin/sh\n{needs_its_library}\n")
    lab.fetched_python.chmod(0o755)

    def command(name):
        return {"command": f'{sys.executable} app.py; echo "{name}=${{LD_LIBRARY_PATH-unset}}"'}

    with_own = action(command("own"), id="first", env={"LD_LIBRARY_PATH": "/opt/mine"})
    run = run_steps(lab, "push", with_own, action(command("none")))
    assert run.passed, run.log
    assert (run.shown("own"), run.shown("none")) == ("/opt/mine", "unset")
    assert run.printed.count("Installing the extra libraries for `command`") == 1


def test_a_wheel_that_differs_from_the_lock_is_refused(lab):
    lab.add_project()
    lab.wheels = shutil.copytree(lab.wheels, lab.folder / "wheels")
    with next(lab.wheels.glob("click-*.whl")).open("ab") as wheel:
        wheel.write(b"\0")
    run = run_steps(lab, "push", action())
    assert (run.exit_status, run.shown("verdict")) == (2, "error"), run.log
    assert "DO NOT MATCH THE HASHES" in run.log


def test_our_own_ci_sees_the_action_pass_and_fail(lab):
    shutil.copytree(lab.product, lab.consumer, dirs_exist_ok=True)
    run = lab.run("push", "--job=action", "--matrix=os:ubuntu-latest", workflow="ci.yml")
    assert run.passed, run.log
    assert "modelseam check passed" in run.summary
    assert "modelseam check failed" in run.summary
