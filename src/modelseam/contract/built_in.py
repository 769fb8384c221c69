"""The prompts that ship with modelseam."""

from functools import cache

from modelseam.contract.calls import sha256
from modelseam.contract.model import Case, Limits, MessageTemplate, Prompt, PromptFile
from modelseam.files.bundled import bundled_text
from modelseam.messages import text_message
from modelseam.templates import compile_template
from modelseam.templates.template import Template


def built_in_prompt(name: str, endpoints: tuple[str, ...] = (), limits: Limits | None = None) -> Prompt:
    text = bundled_text(f"prompts/{name}.txt")
    file = PromptFile(f"prompts/{name}.txt", text, sha256(text))
    return Prompt(
        name=name,
        endpoints=endpoints,
        files={"prompt": file},
        sha=file.sha256,
        templates=(MessageTemplate("user", (compile_template(text, "jinja"),)),),
        limits=limits or Limits(),
        cases=(Case("default", (text_message("user", text),)),),
    )


@cache
def repair_template() -> Template:
    return built_in_prompt("repair").text_templates[0]
