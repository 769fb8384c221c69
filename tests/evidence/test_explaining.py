"""What is said of a request that nothing answers."""

import pytest
from shelf import SYSTEM, asking, differ, masks, request

from modelseam.evidence.explaining.differences import diff_text
from modelseam.evidence.explaining.nearest import Nearest
from modelseam.evidence.explaining.places import places_of
from modelseam.evidence.explaining.suggesting import Suggester, changed_in
from modelseam.sources.files import SourceFiles


def test_the_nearest_exchange_gives_a_diff_of_only_what_counts(shelf):
    shelf.save(asking("Where is it?", system="Translate to French."))
    for question in ("Is it on fire?", "Where is it?"):
        shelf.save(asking(question, system=f"Today is 2027-01-02.\n{SYSTEM}"))
    sent = request(asking("Where is it?", system=f"Today is 2027-03-04.\n{SYSTEM.replace('brief', 'kind')}"))
    near, found = Nearest(shelf.exchanges(), (), masks()).to(sent)
    assert (near.saved.recording.name, near.saved.name) == ("today", "where")
    assert [line for line in diff_text(found).split("\n") if line[0] in "+-"] == ["- Be brief.", "+ Be kind."]


def test_a_date_on_the_edited_line_does_not_hide_the_edit(shelf):
    (shelf.path / "app.py").write_text('\nP = f"It is {today}. Please be kind to all."')
    old, new = "It is 2027-01-02. Please be brief to all.", "It is 2028-03-04. Please be kind to all."
    found = differ(asking(old), asking(new))
    assert (found[0].old, changed_in(found[0])) == (new.replace("kind", "brief"), None)
    assert places_of([found], SourceFiles(shelf.folder))[0] == ("app.py", 2)


@pytest.mark.parametrize(
    ("old", "new", "helps"),
    [
        ("See request #12 now", "See request #977 now", True),
        ("trace 9f86d081884c now", "trace 2c26b46b68ff now", True),
        ("It is 9:05 AM.", "It is 11:47 PM.", True),
        ("Today is Monday, January 4, 2027.", "Today is Tuesday, February 9, 2027.", True),
        ("at 1798761600.25", "at 1798761777.5", True),
        ("in /tmp/tmpa1b2c3d4/x", "in /tmp/tmpzz_y8x7w/x", True),
        ("user_8Zk2LmQ9xW4pT7vB1n", "user_Qq1Ww2Ee3Rr4Tt5Yy6", True),
        ("Use 3 sentences.", "Use 5 sentences.", False),
        ("Be brief.", "Be kind.", False),
    ],
)
def test_a_mask_is_suggested_for_an_id_or_a_time_and_it_works(shelf, old, new, helps):
    old, new = asking(old), asking(new)
    mask = Suggester([], SourceFiles(shelf.folder)).mask_for(differ(old, new), request(new))
    assert bool(mask) is helps
    assert bool(mask and not differ(old, new, mask)) is helps


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ('x = 1\nP = """You sort tickets for Acme.\nBe kind.\nNever guess."""', 3),
        ('kind = 1\nP = (\n  f"You sort tickets for {shop}.\\n"\n  "Be "\n  "kind.\\nNever guess."\n)', 5),
        ("// be kind\nconst p = 'You sort tickets for Acme.\\nBe brief.\\nNever guess.'", 2),
        ("kind = brief = 1", None),
    ],
)
def test_a_change_is_found_in_the_source_however_that_spells_it(shelf, source, line):
    shelf.save(asking("Hi"))
    (shelf.path / "app.py").write_text(source)
    found = differ(asking("Hi"), asking("Hi", system=SYSTEM.replace("brief", "kind")))
    assert places_of([found], SourceFiles(shelf.folder))[0] == (line and ("app.py", line))
