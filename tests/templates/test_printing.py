from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import pytest

from modelseam.errors import ConfigError
from modelseam.templates import compile_template


@dataclass
class Order:
    id: int = 7


class Named:
    def __str__(self):
        return "Ada"


JINJA = ["{{ x }}", "{{ x }}{% if true %}{% endif %}", "{% macro m() %}{{ x }}{% endmacro %}{{ m() }}", "{{ '' ~ x }}"]
JINJA += ["{{ x | string }}", "{{ x | trim }}", "{{ x | e }}", "{{ [x] | join }}", "{{ [x] | map('trim') | first }}"]
JINJA += ["{{ '%s' % x }}", "{{ '%(a)s' % {'a': x, 'b': none} }}", "{{ '%s' | format(x) }}", "{{ '{}'.format(x) }}"]
JINJA += ["{{ '{a}'.format_map({'a': x}) }}", "{{ 'a' | replace('a', x) }}", "{{ [{'a': x}] | join(attribute='a') }}"]
JINJA += ["{{ x | default('') }}", "{% set y %}{{ x }}{% endset %}{{ y }}", "{{ ['', ''] | join(x) }}"]
WAYS = [*(("jinja", text) for text in JINJA), ("format", "{x}"), ("dollar", "$x"), ("replace", "{x}")]


@pytest.mark.parametrize(("kind", "text"), WAYS)
def test_only_a_real_text_form_is_printed(kind, text):
    template = compile_template(f"\n{text}", kind, "p.txt")
    for value in (None, b"hi", bytearray(b"hi"), object(), Order(), len, [None], {"a": [b""]}, [Named()]):
        with pytest.raises(ConfigError, match=r'^p.txt:2: the template prints .* from the var "x"'):
            template.render({"x": value})
    for value in (1, 0.5, True, date(2024, 1, 2), Decimal("1.10"), UUID(int=1), PurePosixPath("a/b"), Named(), [1]):
        assert template.render({"x": value}) == f"\n{value}"


@pytest.mark.parametrize(
    "text", ["{{ x | pprint }}", "{{ {'a': x} | urlencode }}", "{{ '%r' % x }}", "{{ ('' | e).join([x]) }}"]
)
def test_other_ways_to_a_repr(text):
    with pytest.raises(ConfigError, match="prints None"):
        compile_template(text, "jinja").render({"x": None})


def test_an_unfinished_filter_and_an_absent_item_are_not_printed():
    for text in ("{{ x | map('upper') }}", "{{ [absent] }}"):
        with pytest.raises(ConfigError):
            compile_template(text, "jinja").render({"x": ["a"]})


def test_what_is_not_printed_may_be_anything():
    text = (
        "{% if x %}{{ x }}{% endif %}{{ x or '-' }}{{ o.id }}{{ b.decode() }}{{ [x] | tojson }}{{ '{0.id}'.format(o) }}"
    )
    assert compile_template(text, "jinja").render({"x": None, "o": Order(), "b": b"hi"}) == "-7hi[null]7"
