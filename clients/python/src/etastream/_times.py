"""Times as wall-clock seconds since 1970, from the same spellings that the job reads."""

import datetime as dt
import re

from ._text import SPACES

_CLOCK = re.compile(
    r"(?:T|,? +(?:at )?|_)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:[ \xa0\u202f]?([AaPp])\.?[Mm]\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:[+-]\d\d(?::?\d\d)?)?(?: [A-Z]{1,4}T| UTC)?(?:\[[\w/+-]+\])?",
    re.ASCII,
)
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", re.ASCII)
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})(?:([-/.]) ?(\d{1,4}))?", re.ASCII)
_WEEKDAY = r"(?:(?P<weekday>[a-z]+)\.?,? +)?"
_NAMED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        _WEEKDAY + r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]+)\.?,?[-/ ]?(?P<year>\d{4}|\d\d)",
        _WEEKDAY + r"(?P<month>[a-z]+)\.?[-/ ]+(?:(?P<day>\d{1,2})(?:st|nd|rd|th)?[-/, ]+)?(?P<year>\d{4})",
        r"(?P<year>\d{4})[-/ ](?P<month>[a-z]+)[-/ ](?P<day>\d{1,2})",
    )
]
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_DAY = 86400
_DAYS_IN_400_YEARS = 146097


def wall_clock(value: dt.date) -> float:
    """Return a date or datetime as it reads in its own zone."""
    days = value.toordinal() - dt.date(1970, 1, 1).toordinal()
    return days * _DAY + (time_of_day(value) if isinstance(value, dt.datetime) else 0.0)


def time_of_day(value: dt.time | dt.datetime) -> float:
    return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6


def parse_time(text: str) -> float | None:
    """Read a date that has only one reading, with or without a time of day."""
    text = text.strip(SPACES)
    if not 6 <= len(text.encode()) <= 64:
        return None
    text = _COMPACT.sub(r"\1-\2-\3T\4:\5:\6", text)
    clock: float | None = 0.0
    if found := _CLOCK.search(text):
        clock = _clock(*found.groups(""))
        text = text.replace(found[0], " ", 1).strip(SPACES)
    numeric = _NUMERIC.fullmatch(text)
    day = _numeric_day(*numeric.groups("")) if numeric else _named_day(text.lower())
    return None if day is None or clock is None else day + clock


def _clock(hours: str, minutes: str, seconds: str, fraction: str, half: str) -> float | None:
    hour, minute, second = int(hours), int(minutes), int(seconds or 0)
    if half:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (half in "Pp")
    clock = hour * 3600 + minute * 60 + second + int(fraction.ljust(6, "0")[:6]) / 1e6
    return clock if minute < 60 and second <= 60 and clock <= _DAY else None


def _numeric_day(first: str, mark: str, second: str, other_mark: str, third: str) -> float | None:
    if not third:
        is_month = len(first) == 4 and mark == "-" and len(second) == 2 and "1800" <= first < "2200"
        return _day(first, int(second), 1) if is_month else None
    if mark != other_mark:
        return None
    if len(first) == 4 and len(third) <= 2:
        return _day(first, int(second), int(third))
    is_version = mark != "/" and len(third) == 2 and len(first) + len(second) < 4  # such as 1.2.10
    if len(first) > 2 or len(third) % 2 or is_version:
        return None
    day_first, month_first = _day(third, int(second), int(first)), _day(third, int(first), int(second))
    if day_first is None:
        return month_first
    return day_first if mark == "." or month_first in (None, day_first) else None


def _named_day(text: str) -> float | None:
    for pattern in _NAMED:
        found = pattern.fullmatch(text)
        weekday = found and found.groupdict().get("weekday")
        if found and (not weekday or _position(weekday, _WEEKDAYS)):
            return _day(found["year"], _position(found["month"], _MONTHS), int(found["day"] or 1))
    return None


def _position(word: str, names: str) -> int:
    """Count from 1 to the name that word abbreviates, or return 0."""
    return next((i for i, name in enumerate(names.split(), 1) if len(word) >= 3 and name.startswith(word)), 0)


def _day(digits: str, month: int, day: int) -> float | None:
    year = 1969 + (int(digits) + 31) % 100 if len(digits) == 2 else int(digits)
    cycles, year = divmod(year - 2000, 400)  # Python has no year 0
    try:
        return wall_clock(dt.date(2000 + year, month, day)) + cycles * _DAYS_IN_400_YEARS * _DAY
    except ValueError:
        return None
