"""Turns a prompt's text and its vars into the text that is sent. A mistake raises ConfigError, with its line."""

from modelseam.templates import placeholders
from modelseam.templates.template import Source, Template, TemplateOptions

_NO_OPTIONS = TemplateOptions()


def compile_template(
    text: str,
    kind: str,
    file: str | None = None,
    first_line: int = 1,
    options: TemplateOptions = _NO_OPTIONS,
    *,
    keeps_lines: bool = True,
) -> Template:
    """`kind` is a prompt's `template`: jinja, format, dollar, replace or none."""
    source = Source(text, file, first_line, keeps_lines)
    if kind == "format":
        return placeholders.from_format(source)
    if kind == "dollar":
        return placeholders.from_dollar(source)
    if kind == "replace":
        return placeholders.from_replace(source, options.required)
    if kind == "none":
        return placeholders.PlaceholderTemplate([text], source)
    if plain := placeholders.from_plain_jinja(source):
        return plain
    # Most prompts only fill in names, and importing Jinja would add a fifth to the time that `check` takes.
    from modelseam.templates.jinja.template import JinjaTemplate

    return JinjaTemplate(source, options)
