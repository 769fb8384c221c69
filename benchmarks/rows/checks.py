"""`check`: beside promptfoo, on each shape of input, and as the input grows."""

from collections.abc import Iterator
from functools import partial

from bench import LINEAR, Bench, Line, Project
from workloads import BASE_PATHS

TIMES_LESS_CPU = 10
TIMES_LESS_CPU_WITH_LOGIC = 8


def _beside_promptfoo(bench: Bench, project: Project, what: str, slow: bool) -> tuple[Line, Line]:
    ours, theirs = bench.medians(lambda: bench.accepted(project, "check"), lambda: bench.promptfoo(project), slow=slow)
    times = TIMES_LESS_CPU_WITH_LOGIC if "{%" in project.workload.prompts[0].text else TIMES_LESS_CPU
    return (
        Line(f"`check`, {what}: CPU", ours.cpu, "s", "promptfoo", theirs.cpu, at_least=times),
        Line(f"`check`, {what}: memory", ours.mib, "MiB", "promptfoo", theirs.mib, at_least=5),
    )


def check(bench: Bench) -> Iterator[Line]:
    for count in (1, bench.sized(100), largest := bench.sized(1000)):
        what = f"{count:,} prompts" if count > 1 else "1 prompt"
        cpu, memory = _beside_promptfoo(bench, bench.recorded("plain", count), what, slow=count > 1)
        yield cpu
        if count == largest:
            yield memory


def shapes(bench: Bench) -> Iterator[Line]:
    for name, what in {
        "schemas": "distinct schemas",
        "jinja": "Jinja prompts with logic",
        "includes": "Jinja prompts with logic and includes",
        "messages": "message files",
        "2-steps": "tool loops of 2 calls and an answer",
        "100kb-images": "prompts with an image of 100 KB",
        "50kb-prompts": "prompts of 50 KB",
        "cases": "cases of one prompt",
    }.items():
        project = bench.recorded(name)
        yield _beside_promptfoo(bench, project, f"{project.workload.calls:,} {what}", slow=True)[0]


def apis(bench: Bench) -> Iterator[Line]:
    names = [*(api + form for api in BASE_PATHS for form in ("", "-stream")), "custom", "endpoints"]
    projects = [bench.recorded(name) for name in names]
    costs = bench.medians(*(partial(bench.accepted, project, "check") for project in projects), slow=True)
    for name, project, cost in zip(names, projects, costs, strict=True):
        what = name if name == "endpoints" else f"prompts on {name}"
        yield Line(f"`check`, {project.workload.calls:,} {what}: CPU", cost.cpu, "s")


def _tenfold(bench: Bench, small: Project, large: Project, what: str, against: str) -> Iterator[Line]:
    less, more = bench.medians(*(partial(bench.accepted, project, "check") for project in (small, large)), slow=True)
    yield Line(f"`check`, {what}: CPU", more.cpu, "s", against, less.cpu, at_most=LINEAR)
    yield Line(f"`check`, {what}: memory", more.mib, "MiB", against, less.mib, at_most=LINEAR)


def many(bench: Bench) -> Iterator[Line]:
    count = bench.sized(1000)
    small, large = bench.recorded("plain", count), bench.recorded("plain", 10 * count)
    yield from _tenfold(bench, small, large, f"{10 * count:,} prompts", f"{count:,} prompts")


def tenfold(bench: Bench) -> Iterator[Line]:
    for kind, size in {"prompts": 50, "replies": 20}.items():
        small, large = bench.recorded(f"{size}kb-{kind}"), bench.recorded(f"{10 * size}kb-{kind}")
        yield from _tenfold(bench, small, large, f"{large.workload.calls} {kind} of {10 * size} KB", f"{size} KB")
    small, large = bench.recorded("100kb-images"), bench.recorded("1mb-images")
    yield from _tenfold(bench, small, large, f"{large.workload.calls} images of 1 MB", "100 KB")
    small, large = bench.recorded("2-steps"), bench.recorded("20-steps")
    yield from _tenfold(bench, small, large, f"{large.workload.calls} tool loops of 20 calls", "2 calls")
    count = bench.sized(100)
    small, large = bench.recorded("mixed", count), bench.recorded("mixed", 10 * count)
    yield from _tenfold(bench, small, large, f"a mixed contract of {10 * count:,} prompts", f"{count:,} prompts")
