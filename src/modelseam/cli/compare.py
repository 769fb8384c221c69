"""`compare`: can we change model, and what will it cost?"""

import click

from modelseam.cli.options import project_command
from modelseam.contract.project import Project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError, suggest
from modelseam.probing.candidates import current_models, on_another_endpoint, on_another_model
from modelseam.probing.compare import USUAL_SAMPLES, compare
from modelseam.probing.plan import plan_of
from modelseam.probing.progress import progress_bar
from modelseam.reports.report import Report


@project_command("compare", live=True)
@click.option("--model", "models", multiple=True, metavar="NAME", help="A candidate model, on today's endpoints.")
@click.option("--with", "others", multiple=True, metavar="ENDPOINT", help="A candidate endpoint of the contract.")
@click.option(
    "--samples",
    type=click.IntRange(1, 100_000),
    help=f"Calls for each case and model. Default: {USUAL_SAMPLES}, or as many as the budget allows.",
)
def command(
    project: Project, selection: Selection, models: tuple[str, ...], others: tuple[str, ...], samples: int | None
) -> Report:
    """Send the same requests to today's model and to candidates. Fails if a candidate breaks the contract."""
    endpoints = project.contract.endpoints
    if not (models or others) or not all(model.strip() for model in models):
        raise ConfigError("name a candidate, with --model NAME or --with ENDPOINT")
    if unknown := [name for name in others if name not in endpoints]:
        raise ConfigError(*(f'there is no endpoint "{name}"; {suggest(name, endpoints)}' for name in unknown))

    plan = plan_of(project, selection)
    calls = [call for call in plan.calls if not call.prompt.recorded or call.prompt.recorded.is_model_call]
    if not calls:
        raise ConfigError("no chosen recording asks a model for an answer, so there is none to compare")
    # A fallback is not today's model, and neither is an endpoint that is named as a candidate.
    calls = [call for call in calls if call.endpoint.name in call.prompt.endpoints and call.endpoint.name not in others]
    if not calls:
        raise ConfigError("no chosen prompt goes to an endpoint other than the candidates, so there is none to compare")
    contenders = [
        *current_models(calls),
        *(on_another_model(calls, model) for model in dict.fromkeys(models)),
        *(on_another_endpoint(calls, endpoints[name]) for name in dict.fromkeys(others)),
    ]
    with progress_bar() as progress:
        report = compare(project, contenders, samples, progress)
    return report._replace(notes=[*plan.notes, *report.notes])
