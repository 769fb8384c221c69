"""The four kinds of template. Mistakes raise ConfigError, with the line inside the text."""

from modelseam.core.templates import slots
from modelseam.records.contract import Template


def compile_template(text: str, kind: str, file: str | None = None, first_line: int = 1) -> Template:
    where = slots.Where(file, first_line)
    if kind == "format":
        return slots.from_format(text, where)
    if kind == "dollar":
        return slots.from_dollar(text, where)
    if kind == "none":
        return slots.Slots([text], where)
    if plain := slots.from_plain_jinja(text, where):
        return plain
    from modelseam.core.templates.jinja import JinjaTemplate  # most prompts only fill in names, and skip this import

    return JinjaTemplate(text, where)
