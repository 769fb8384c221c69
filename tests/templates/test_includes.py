import jinja2
import pytest

from modelseam.errors import ConfigError
from modelseam.templates import compile_template
from modelseam.templates.matching import fits
from modelseam.templates.template import Source, TemplateOptions

FILES = {
    "base": "Top {{ shop }}\n{% block rules %}Be kind.{% endblock %}\n{% block task %}{{ idle }}{% endblock %}\nEnd\n",
    "row": "  {% if item %}\n- {{ item }} for {{ shop }}\n  {% endif %}\n",
    "macros": "{% macro quote(text) %}<{{ text }}>{% endmacro %}\n{% macro other() %}x{% endmacro %}\n",
    "nested": "{% include 'tone' %}!\n",
    "tone": "Be brief.\n",
    "broken": "one\n{{ shop.name }}\n",
    "self": "{% include 'self' %}",
    "circle": "{% extends 'circle' %}",
}
VALUES = {"shop": "Acme", "items": ["a", "b"]}


def compiled(text, files=FILES, **options):
    def find_file(name):
        return Source(files[name], name) if name in files else None

    return compile_template(text, "jinja", "main", options=TemplateOptions(find_file, **options))


@pytest.mark.parametrize("options", [{}, {"trim_blocks": True, "lstrip_blocks": True}, {"keep_trailing_newline": True}])
@pytest.mark.parametrize(
    ("text", "files", "required"),
    [
        ("{% for item in items %}\n{% include 'row' %}\n{% endfor %}.", ["row"], {"items", "shop"}),
        ("{% include 'nested' %} {% include 'absent' ignore missing %}.", ["nested", "tone"], set()),
        ("{% include ['absent', 'tone'] %}{% include 'tone' if shop else 'nested' %}", ["tone", "nested"], {"shop"}),
        ("{% import 'macros' as m %}{% from 'macros' import quote as q %}{{ m.quote(q(shop)) }}", ["macros"], {"shop"}),
        (
            "{% extends 'base' %}{% block rules %}{{ super() }} {{ n }}{% endblock %}{% set n = 1 %}"
            "{% block task %}Go{% endblock %}",
            ["base"],
            {"shop"},
        ),
    ],
)
def test_other_files_render_as_in_stock_jinja(text, files, required, options):
    template = compiled(text, **options)
    wanted = jinja2.Environment(loader=jinja2.DictLoader(FILES), **options).from_string(text).render(VALUES)
    rendered = template.render(VALUES)
    assert rendered.removesuffix("\n") == wanted.removesuffix("\n")
    assert list(template.files) == [Source(FILES[name], name) for name in files]
    assert template.required == required
    assert fits(template.shape, rendered)


def test_the_shape_holds_the_text_of_other_files():
    template = compiled("{% extends 'base' %}{% block task %}{% include 'tone' %}{% endblock %}")
    rendered = template.render({"shop": "Acme"})
    assert rendered == "Top Acme\nBe kind.\nBe brief.\nEnd\n"
    assert not fits(template.shape, rendered.replace("brief", "long"))
    assert not fits(template.shape, rendered.replace("kind", "rude"))


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("\n{% include 'absent' %}", 'main:2: there is no file "absent"'),
        ("\n{% include shop ~ '.txt' %}", "main:2: write out the file's name"),
        ("{% include 'broken' %}", "broken:2: .*no attribute 'name'"),
        ("{% include 'self' %}", "recursion"),
        ("{% extends 'circle' %}", "circle:1: the template extends itself"),
    ],
)
def test_a_mistake_names_its_file_and_line(text, mistake):
    with pytest.raises(ConfigError, match=mistake):
        compiled(text).render(VALUES)


def test_files_that_multiply_are_refused():
    files = {f"f{level}": f"{{% include 'f{level + 1}' %}}" * 10 for level in range(12)} | {"f12": ""}
    with pytest.raises(ConfigError, match="past the limit"):
        compiled("{% include 'f0' %}", files)


def test_an_included_file_is_a_branch_and_what_a_prompt_never_uses_is_none():
    text = "{% from 'macros' import quote %}{% if shop %}{{ quote(1) }}{% include 'tone' %}{% endif %}"
    assert compiled(text).unreached([{"shop": "Acme"}]) == []
    missed = compiled(text, FILES | {"tone": "Be long."}).unreached([{"shop": ""}])
    assert [branch.file for branch in missed if branch.form not in compiled(text).branches] == ["tone"]
    assert compiled("{% extends 'base' %}{% block task %}Go{% endblock %}").unreached([{"shop": "Acme"}]) == []
