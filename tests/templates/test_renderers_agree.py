"""A template that only fills in names skips Jinja, and any other runs in our sandbox. Neither may change the text."""

from datetime import date

import jinja2
import jinja2.meta
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelseam.errors import ConfigError
from modelseam.templates.jinja.template import JinjaTemplate
from modelseam.templates.matching import fits
from modelseam.templates.placeholders import from_plain_jinja
from modelseam.templates.template import Source, TemplateOptions

VALUES = {"a": "Ab c", "b": [3, 1, 2], "c": {"k": "v", "n": 0}, "n": 2, "no": None, "pairs": [("p", 1), ("q", 2)]}
NO_FILES = TemplateOptions()


def compiled(text, options=NO_FILES):
    return JinjaTemplate(Source(text, "p"), options)


def outcome(make, values):
    try:
        return make().render(values)
    except ConfigError:
        return ConfigError


class Unprintable:
    def __str__(self):
        raise KeyError("broken")


PIECES = ["{{ a }}", "{{b}}", "{{ range }}", "{{ loop }}", "{{ if }}", "{{ true }}", "{{ self }}", "{{ absent }}"]
PIECES += ["{", "}", "}}", "%}", "#", " ", "\n", "\r", "x", "\u2028", "\x0c"]
ANY_VALUE = st.sampled_from(["é", 1, 0.5, True, [1, "é"], None, [None], b"x", len, object(), date.min, Unprintable()])


@given(st.lists(st.sampled_from(PIECES)).map("".join), ANY_VALUE, ANY_VALUE)
def test_placeholders_render_as_our_jinja_does(text, a, b):
    if quick := from_plain_jinja(Source(text, "p")):
        values = {"a": a, "b": b, "range": 1, "loop": 2, "if": 3}
        assert outcome(lambda: quick, values) == outcome(lambda: compiled(text), values)
        assert (quick.names, quick.required) == (compiled(text).names, compiled(text).required)


def combined(forms, *parts):
    return st.builds(lambda form, *filled: form % filled, st.sampled_from(forms), *parts)


ATOMS = ["a", "a", "b", "b", "n", "n", "c.k", "c['n']", "x", "y | default(7)", "1", "0", "'s'", "no", "loop.index"]
UNARY = ["(%s | upper)", "(%s | length)", "(%s | string | list | join('-'))", "(not %s)", "(-%s)", "(%s is defined)"]
UNARY += ["(%s)[1:]", "(%s)[0]", "[%s]", "(%s,)", "{'k': %s}", "(%s | default('d', boolean=true))", "a.split(%s)"]
BINARY = [f"(%s {word} %s)" for word in ["and", "or", "~", "+", "-", "*", "//", "==", "<", "in", "not in", "if"]]
BINARY += ["(%s if n else %s)", "(0 < %s <= %s)"]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS), lambda inner: combined(UNARY, inner) | combined(BINARY, inner, inner), max_leaves=3
)
SIMPLE = st.sampled_from(
    ["text ", "\n", "{# note #}", "{{ x | default('-') }}", "{{ y is defined }}", "{% include 'part' %}"]
) | combined(["{{ %s }}", "{{- %s -}}", "{%% set x = %s %%}", "{%% set y = %s %%}", "{%% set a = %s %%}"], EXPRESSIONS)
LOOPS = ["{%% for x in b if %s %%}%s{%% else %%}%s{%% endfor %%}", "{%% for x in %s %%}%s{%% endfor %%}%s"]
LOOPS += ["{%% for x, y in pairs %%}{{ %s }}%s{{ loop.last }}{{ loop.revindex }}{%% endfor %%}%s"]
CHOICES = ["{%% if %s %%}%s{%% else %%}%s{%% endif %%}", "{%% if not n %%}{%% elif %s %%}%s{%% endif %%}%s"]
MACROS = ["{%% macro m(x, z=2) %%}{{ %s }}%s{{ z }}{%% endmacro %%}%s{{ m(1) }}{{ m(z=3, x=a) }}"]
TEMPLATES = st.recursive(
    SIMPLE,
    lambda inner: (
        st.lists(inner, max_size=3).map("".join) | combined(LOOPS + CHOICES + MACROS, EXPRESSIONS, inner, inner)
    ),
    max_leaves=8,
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=150)
@given(TEMPLATES, TEMPLATES, st.sampled_from([{}, {"x": "given", "y": 5}]))
def test_the_sandbox_renders_as_stock_jinja_does(text, part, more):
    part = part.replace("{% include 'part' %}", "") + "."
    options = TemplateOptions(find_file=lambda name: Source(part, name))
    values = VALUES | more
    template = compiled(text, options)
    rendered = outcome(lambda: template, values)
    stock = jinja2.Environment(keep_trailing_newline=True, optimized=False, loader=jinja2.DictLoader({"part": part}))
    if not template.files:
        assert template.required <= jinja2.meta.find_undeclared_variables(stock.parse(text)) <= template.names
    if rendered is not ConfigError:
        assert rendered == stock.from_string(text).render(values)
        assert fits(template.shape, rendered)
