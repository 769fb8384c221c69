import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelseam.templates import compile_template
from modelseam.templates.matching import closest_text, fits
from modelseam.templates.template import Gap

TEMPLATE = compile_template(
    "You help the customers of {{ shop }}. Always answer politely.\n"
    "{% if vip %}Offer them a gift card today.{% else %}Offer nothing at all.{% endif %}\n"
    "{% for order in orders %}- Order {{ order }} is still open\n{% endfor %}"
    "Question from the customer: {{ question }}\nReply in JSON.\n",
    "jinja",
)
VALUES = {"shop": "A. B. Acme", "vip": True, "orders": [7, 8, 9], "question": "Where is it?\nReply soon.\n\nThanks"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("politely", "rudely"),
        ("You help", "You assist"),
        ("gift card", "voucher"),
        ("9 is still open", "9 is still shut"),
        ("from the customer", "of a client"),
        ("in JSON", "in XML"),
        ("JSON.\n", "JSON.\nNo more.\n"),
        ("politely.\n", "politely.\nNever promise a refund.\n"),
        (" Always answer", " Answer"),
    ],
)
def test_it_undoes_the_edit_and_keeps_the_vars(old, new):
    wanted = TEMPLATE.render(VALUES)
    assert closest_text(TEMPLATE.shape, wanted.replace(old, new)) == wanted


@settings(max_examples=40)
@given(st.integers(0, 250), st.integers(0, 40), st.text("ab -\n.", max_size=9))
def test_the_result_always_fits(start, length, put):
    text = TEMPLATE.render(VALUES)
    assert fits(TEMPLATE.shape, closest_text(TEMPLATE.shape, text[:start] + put + text[start + length :]))


def test_a_long_prompt_and_a_long_loop():
    lines = "".join(f"Rule {number} says something else.\n" for number in range(3000))
    template = compile_template(lines + "{% for x in xs %}- {{ x }}\n{% endfor %}Now answer it.", "jinja")
    wanted = template.render({"xs": range(300)})
    assert closest_text(template.shape, wanted.replace("Rule 77 says", "Rule 77 said")) == wanted


def test_a_hopeless_search_ends_with_the_fixed_text():
    shape = ("a b " * 50_000, Gap(), "end")
    assert closest_text(shape, "b a a " * 50_000) == "a b " * 50_000 + "…end"
