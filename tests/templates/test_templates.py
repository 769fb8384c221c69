import pytest

from modelseam.errors import ConfigError
from modelseam.templates import compile_template
from modelseam.templates.matching import fits
from modelseam.templates.template import TemplateOptions

LOGIC = (
    "Hi {% if vip %}dear {% endif %}{{ user.name | upper }}:\n"
    "{% for x in items %}- {{ x }}\n{% endfor %}{{ tail | default('') }}"
)


@pytest.mark.parametrize(
    ("kind", "text", "values", "wanted"),
    [
        ("jinja", 'Say {{ x }} as {"a": {"b": 1}}\n', {"x": "{{ y }}<b>"}, 'Say {{ y }}<b> as {"a": {"b": 1}}\n'),
        ("jinja", LOGIC, {"vip": True, "user": {"name": "ada"}, "items": [1, 2]}, "Hi dear ADA:\n- 1\n- 2\n"),
        (
            "jinja",
            "{{ x | tojson(indent=1) }}{{ ', '.join(x) }}{{ '%s!' % 1 ~ '-' * 2 }}",
            {"x": ["a"]},
            '[\n "a"\n]a1!--',
        ),
        (
            "jinja",
            "{% macro m(a) %}<{{ a }}>{% endmacro %}{% for k, v in d.items() %}{{ m(k) }}{{ loop.length }}{% endfor %}",
            {"d": {"k": 1}},
            "<k>1",
        ),
        ("format", '{{"n": {n:.1f}}} {s!r}', {"n": 2, "s": "a"}, "{\"n\": 2.0} 'a'"),
        ("dollar", "${a} $a $$a $5", {"a": 1}, "1 1 $a $5"),
        ("none", "{{ a }} {b} ${c}", {}, "{{ a }} {b} ${c}"),
    ],
)
def test_each_kind(kind, text, values, wanted):
    template = compile_template(text, kind)
    assert (template.render(values), template.required) == (wanted, set(values))
    assert fits(template.shape, wanted)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("jinja", "{% include '/etc/passwd' %}"),
        ("jinja", "{{ cycler.__init__.__globals__.os.environ }}"),
        ("jinja", "{{ x.__class__ }}"),
        ("jinja", "{{ '{0.__class__}'.format(x) }}"),
        ("jinja", "{{ [1, 2] | random }}"),
        ("jinja", "{% if %}"),
        ("jinja", "{{ " + "(" * 5000 + " }}"),
        ("jinja", "{{ x * 10**10 }}"),
        ("jinja", "{{ 9 ** (9 ** 9) }}"),
        ("jinja", "{{ x | center(10**10) }}"),
        ("jinja", "{{ x.ljust(10**10) }}"),
        ("jinja", "{{ '%9999999999s' % x }}"),
        ("jinja", "{{ '{:>9999999999}'.format(x) }}"),
        ("jinja", "{{ (x * 10**6).replace(x, x * 10**6) }}"),
        ("jinja", "{{ range(99999) | map('string') | join(x * 10**6) }}"),
        ("jinja", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
        ("jinja", "{% set n = namespace(s=x) %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}"),
        (
            "jinja",
            "{% set n = namespace(s=x) %}{% for a in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
        ),
        ("jinja", "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(60) }}"),
        ("jinja", "{{ ('x ' * 4000000) | urlize }}"),
        ("jinja", "{{ range(99999) | batch(1) | sum(start=[]) }}"),
        ("jinja", "{% if x %}{% endif %}" * 3000),
        ("format", "{x.__class__}"),
        ("format", "{x:9999999999}"),
        ("format", '{"answer": 1}'),
    ],
    ids=lambda value: value[:40],
)
def test_a_template_cannot_run_code_or_exhaust_the_machine(kind, text):
    with pytest.raises(ConfigError) as raised:
        compile_template(f"first line\n{text}", kind, "p.txt").render({"x": "a"})
    assert raised.value.mistakes[0].file == "p.txt"


def test_a_rendered_prompt_has_a_limit():
    with pytest.raises(ConfigError, match="past the limit"):
        compile_template("{{ x }}" * 9, "jinja").render({"x": "a" * 2**20})


def test_a_mistake_names_its_line():
    with pytest.raises(ConfigError, match=r"p.txt:3: .*no attribute 'name'"):
        compile_template("a\nb\n{{ user.name }}", "jinja", "p.txt").render({"user": {}})


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("Hi BO:\n", True), ("Hi dear BO:\n- a\n- b\nbye", True), ("Hello BO:\n", False), ("Hi BO\n", False)],
)
def test_matching_follows_the_logic(text, wanted):
    assert fits(compile_template(LOGIC, "jinja").shape, text) is wanted


def test_a_word_changed_inside_a_branch_does_not_fit():
    shape = compile_template("A{% if x %} be brief{% endif %}: {{ y }}.", "jinja").shape
    assert [fits(shape, text) for text in ("A be brief: 1.", "A: 1.", "A be short: 1.")] == [True, True, False]


def test_a_var_may_share_a_name_with_a_jinja_function_and_no_function_is_printed():
    assert compile_template("{{ namespace | upper }}{{ range(2) | list }}", "jinja").required == {"namespace"}
    with pytest.raises(ConfigError, match="prints a function"):
        compile_template("{{ order.items }}", "jinja").render({"order": {"items": 1}})


def test_replace_fills_in_only_the_names_that_it_is_given():
    text = '## Rules {#rules}\nSay {"a": {answer}, "b": {{ n }}} {other} {{x}} {% if %} {#end#}\n'
    template = compile_template(text, "replace")
    assert template.render({"answer": "{n}", "n": 2}) == text.replace("{answer}", "{n}").replace("{{ n }}", "2")
    assert (template.names, template.required) == ({"answer", "n", "other", "x"}, set())


def test_replace_does_not_send_a_required_placeholder_as_text():
    template = compile_template("a\n{question}", "replace", "p.txt", options=TemplateOptions(required={"question"}))
    assert template.required == {"question"}
    with pytest.raises(ConfigError, match=r"p.txt:2: .*question"):
        template.render({})
