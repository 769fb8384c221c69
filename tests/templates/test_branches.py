import pytest

from modelseam.templates import compile_template


def uncovered_lines(old, new, *cases):
    known = compile_template(old, "jinja").branches
    return [branch.line for branch in compile_template(new, "jinja").unreached(cases) if branch.form not in known]


@pytest.mark.parametrize(
    ("text", "missing", "reaching"),
    [
        ("{% if x %}OLD{% endif %}", 0, 1),
        ("{% if x == 1 %}a{% elif x == 2 %}OLD{% endif %}", 1, 2),
        ("{% if x %}a{% else %}OLD{% endif %}", 1, 0),
        ("{% if x %}{% if x > 1 %}OLD{% endif %}{% endif %}", 1, 2),
        ("{% if x == 'OLD' or x == 1 %}a{% endif %}", 0, 1),
        ("{% for i in x %}OLD{% endfor %}", [], [1]),
        ("{% for i in x if i %}OLD{% endfor %}", [0], [1]),
        ("{% for i in x %}a{% else %}OLD{% endfor %}", [1], []),
        ("{% macro m() %}OLD{% endmacro %}{{ m() if x }}", 0, 1),
        ("{% macro m(a='OLD') %}{{ a }}{% endmacro %}{{ m() if x else m(1) }}", 0, 1),
        ("{% macro m() %}{{ caller() if x }}{% endmacro %}{% call m() %}OLD{% endcall %}", 0, 1),
        ("{{ 'OLD' if x else 'a' }}", 0, 1),
        ("{{ 'a' if x else 'OLD' }}", 1, 0),
        ("{{ x or 'OLD' }}", 1, 0),
        ("{{ x and 'OLD' }}", 0, 1),
        ("{{ x.a | default('OLD') }}", {"a": 1}, {}),
        ("{{ x | d('OLD', true) }}", 1, 0),
        ("{% set note = 'OLD' %}{% if x %}{{ note }}{% endif %}", 0, 1),
        ("{% set note %}OLD{% endset %}{{ note if x }}", 0, 1),
    ],
)
def test_an_edit_is_uncovered_until_a_case_reaches_it(text, missing, reaching):
    old = f"first\n{text}"
    new = old.replace("OLD", "NEW")
    assert set(uncovered_lines(old, new, {"x": missing})) == {2}
    assert uncovered_lines(old, new, {"x": missing}, {"x": reaching}) == []
    assert uncovered_lines(old, old, {"x": missing}) == []


def test_comments_spacing_and_edits_elsewhere_are_not_uncovered():
    old = "Hi {% if x %}dear friend{{ x|upper }}{% endif %}"
    new = "{# why #}\nHello\n{%if x%}dear {# who #}friend{{x | upper}}{%endif%}!"
    assert uncovered_lines(old, new, {"x": 0}) == []


def test_only_the_innermost_branch_is_named():
    old = "{% if x %}\n{% if y %}OLD{% endif %}{% endif %}"
    assert uncovered_lines(old, old.replace("OLD", "NEW"), {"x": 0, "y": 0}) == [2]


def test_a_namespace_and_a_macro_that_nothing_calls_need_no_case():
    text = "{% macro m() %}a{% endmacro %}{% set ns = namespace(a=1) %}{% set ns.a = 2 %}{{ ns.a }}"
    assert compile_template(text, "jinja").unreached([{}]) == []


@pytest.mark.parametrize("kind", ["jinja", "format", "dollar", "replace", "none"])
def test_a_template_with_no_logic_has_no_branches(kind):
    template = compile_template("{{ x }} $x", kind)
    assert (template.branches, template.unreached([])) == (set(), [])
