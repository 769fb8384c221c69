"""Tells a date, time or UUID that the source spells out from one that the program made up as it ran."""

import datetime
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from modelseam.sources.files import WORD, SourceFiles

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_DATE = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_SECONDS = r":[0-6]\d(?:[.,]\d{1,9})?"
_ZONE = rf"(?:Z|[+-]{_MINUTE}|[+-]\d{{4}})?"
# A time with neither a date nor seconds, such as 09:00, is more often a part of the prompt than a reading of the clock.
MOMENT = rf"(?<!\d)(?:{_DATE}(?:[T ]{_MINUTE}(?:{_SECONDS})?{_ZONE})?|(?<!\d:){_MINUTE}{_SECONDS}{_ZONE})(?!\d)"
MAY_CHANGE = re.compile(r"-[0-9a-fA-F]{4}-|-\d\d-\d|:\d\d:\d")  # far quicker to rule out than the whole patterns
_DATE_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d))?")
_NEXT = r",\s*(?:[a-z]+=)?(\d\d?)\b"
# As in Python's `date(2027, 4, 1)` and Java's `LocalDateTime.of(2027, 4, 1, 9, 30)`.
_IN_NUMBERS = re.compile(rf"\(\s*(?:year=)?((?:19|20)\d\d){_NEXT}{_NEXT}(?:{_NEXT}{_NEXT})?")
# A changelog or a table of data holds dates by chance.
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".html", ".ipynb")
_MOST_IN_CODE = 200
_NEIGHBOURS, _REACH = 2, 60

Neighbours = tuple[str, ...]  # "before" or "after", and those words
_ANYWHERE: Neighbours = ()


class Changing(NamedTuple):
    """A date, a time or a UUID, and where it stands."""

    text: str
    start: int
    end: int

    @property
    def value(self) -> str:
        return self.text[self.start : self.end]


def changing_in(text: str) -> list[Changing]:
    return [Changing(text, *found.span()) for found in re.finditer(f"{UUID}|{MOMENT}", text)]


class Spelled:
    def __init__(self, source: SourceFiles) -> None:
        self._source = source

    def __call__(self, old: Changing, new: Changing) -> bool:
        """Whether it is an edit that `new` was sent where `old` was recorded."""
        key, (day, time) = _key(new.value), _day_and_time(new.value)
        # A day with the same time as before may have been spelt without it, as midnight is.
        keys = [key, day] if day and time == _day_and_time(old.value)[1] else [key]
        found = {neighbours for key in keys for neighbours in self._index.get(key, ())}
        # Today's date is what a clock gives, so there the words around it must be the source's too.
        return (_ANYWHERE in found and not _is_today(day)) or not found.isdisjoint(_neighbours(new))

    @cached_property
    def _index(self) -> dict[str, set[Neighbours]]:
        index: dict[str, set[Neighbours]] = defaultdict(set)
        for name, text, is_output in self._source.files:
            if is_output:
                continue
            spelled = (
                [(changing.value, _neighbours(changing)) for changing in changing_in(text)]
                if MAY_CHANGE.search(text)
                else []
            )
            spelled += [(_as_iso(numbers), []) for numbers in _IN_NUMBERS.findall(text)]
            is_code = not name.lower().endswith(_DOCUMENTS) and len(spelled) <= _MOST_IN_CODE
            for value, neighbours in spelled:
                for key in filter(None, (_key(value), _day_and_time(value)[0])):
                    index[key].update([*neighbours, _ANYWHERE] if is_code else neighbours)
        return index


def _day_and_time(value: str) -> tuple[str, str]:
    found = _DATE_AND_TIME.match(value)
    return (found[1], found[2] or "") if found else ("", "")


def _key(value: str) -> str:
    """The same however a program prints the value that it has parsed."""
    return " ".join(filter(None, _day_and_time(value))) or value.lower()


def _as_iso(numbers: tuple[str, ...]) -> str:
    year, month, day, hour, minute = (number.zfill(2) for number in numbers)
    return f"{year}-{month}-{day} {hour}:{minute}" if numbers[3] else f"{year}-{month}-{day}"


def _is_today(day: str) -> bool:
    return day in (str(datetime.date.today()), str(datetime.datetime.now(datetime.UTC).date()))


def _neighbours(found: Changing) -> list[Neighbours]:
    before = WORD.findall(found.text, max(0, found.start - _REACH), found.start)[-_NEIGHBOURS:]
    after = WORD.findall(found.text, found.end, found.end + _REACH)[:_NEIGHBOURS]
    return [(side, *words) for side, words in (("before", before), ("after", after)) if words]
