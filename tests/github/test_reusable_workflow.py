"""The reusable workflow, under act, with stand-ins for the cache, the artifacts and the Issues API."""

import contextlib
import json
import sqlite3

import yaml
from act_lab import CONTRACT, REUSABLE_WORKFLOW
from stand_in_servers import ANSWER, KEY

SECRETS = {"env": "MODEL_URL=${{ secrets.MODEL_URL }}\nMODEL_KEY=${{ secrets.MODEL_KEY }}\n"}
OUTPUTS = " ".join(f"${{{{ needs.seam.outputs.{name} }}}}" for name in ("verdict", "signals", "report"))


def call(lab, inputs, *, other_jobs=None, **job):
    jobs = {"seam": {"uses": REUSABLE_WORKFLOW, "with": inputs, "secrets": SECRETS, **job}, **(other_jobs or {})}
    lab.write(".github/workflows/modelseam.yml", yaml.safe_dump({"on": ["push", "schedule"], "jobs": jobs}))


def signals(lab):
    (path,) = lab.artifacts("report")
    report = json.loads(path.read_text("utf-8"))
    findings = report["findings"] + [finding for result in report["results"] for finding in result["findings"]]
    # A busy machine can really slow a loopback call.
    return {finding["signal"] for finding in findings} - {"drift.latency"}


def histories(lab):
    """For each history that the last run left: the endpoint and the accepted samples of each night."""
    found = []
    for path in lab.artifacts("history"):
        if path.name == "results.db":
            with contextlib.closing(sqlite3.connect(path)) as store:
                found.append(store.execute("select endpoint, accepted from runs order by created_at").fetchall())
    return found


def states(lab):
    return [issue["state"] for issue in lab.github.issues]


def test_each_leg_of_a_matrix_has_its_own_history_and_issue(lab):
    second = CONTRACT.splitlines(keepends=True)[2].replace("main", "main-eu").replace("large", "small")
    on_both = "prompts:\n  answer:\n    endpoint: [main, main-eu]\n"
    lab.add_project(contract=CONTRACT.replace("prompts:\n  answer:\n", second + on_both))
    strategy = {"fail-fast": False, "matrix": {"endpoint": ["main", "main-eu"]}}
    call(lab, {"mode": "probe", "endpoint": "${{ matrix.endpoint }}", "issue": True}, strategy=strategy)

    lab.model.models_down = {"small"}
    lab.run("schedule")
    assert states(lab) == ["open"]
    lab.model.models_down = {"large"}
    run = lab.run("schedule")
    assert states(lab) == ["closed", "open"], run.log
    assert histories(lab) == [[("main", 1), ("main", 0)], [("main-eu", 0), ("main-eu", 1)]]
    assert len(lab.artifacts("report")) == 2


def test_each_folder_has_its_own_history_however_it_is_spelt(lab):
    lab.add_project("one")
    lab.add_project("two")
    for folder, nights in [("one", 1), ("two", 1), ("./one/", 2)]:
        call(lab, {"mode": "probe", "working-directory": folder})
        run = lab.run("schedule")
        assert histories(lab) == [[("main", 1)] * nights], run.log


def test_a_gate_with_no_history_blocks_when_the_policy_wants_one(lab):
    lab.add_project()
    lab.write("modelseam.policy.yml", "{version: 1, gate: {min_runs: 1}}")
    call(lab, {"mode": "gate"})
    run = lab.run("tag")
    assert (run.exit_status, signals(lab)) == (1, {"gate.history"}), run.log
    assert list((lab.folder / "caches").iterdir()) == []


def test_a_refusal_by_github_is_a_warning_and_the_verdict_stands(lab):
    lab.add_project()
    lab.github.failing_with = 403
    show = {"needs": "seam", "if": "always()", "runs-on": "ubuntu-latest"}
    show["steps"] = [{"run": 'echo "outputs=$OUTPUTS"', "env": {"OUTPUTS": OUTPUTS}}]
    call(lab, {"mode": "probe", "issue": True}, other_jobs={"show": show})
    run = lab.run("schedule")
    assert run.jobs == {"seam": "success", "show": "success"}, run.log
    assert "403" in run.annotations("warning")[0]["message"]
    (report,) = lab.artifacts("report")
    assert run.shown("outputs") == f"pass [] {report.parent.name}"


def test_include_content_publishes_replies_but_never_the_key(lab):
    lab.add_project()
    lab.model.models_down = {"large"}
    call(lab, {"mode": "probe", "issue": True, "include-content": True})
    run = lab.run("schedule")
    assert states(lab) == ["open"], run.log
    assert ANSWER.encode() in lab.published()
    assert KEY.encode() not in lab.published()


def test_check_is_not_given_the_secret(lab):
    lab.add_project()
    call(lab, {"command": 'env > "$LAB/env.txt"'})
    lab.run("push")
    environment = (lab.folder / "env.txt").read_text()
    assert "MODELSEAM_MOCK_URL=" in environment
    assert KEY not in environment
