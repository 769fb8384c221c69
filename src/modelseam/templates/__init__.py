"""The four kinds of template. Mistakes raise ConfigError, with the line inside the text."""

from modelseam.templates import placeholders
from modelseam.templates.template import Template


def compile_template(text: str, kind: str, file: str | None = None, first_line: int = 1) -> Template:
    where = placeholders.Where(file, first_line)
    if kind == "format":
        return placeholders.from_format(text, where)
    if kind == "dollar":
        return placeholders.from_dollar(text, where)
    if kind == "none":
        return placeholders.Slots([text], where)
    if plain := placeholders.from_plain_jinja(text, where):
        return plain
    from modelseam.templates.jinja import JinjaTemplate  # most prompts only fill in names, and skip this import

    return JinjaTemplate(text, where)
