"""The ways in which people and programs spell a date, as regular expressions for Arrow.

dateutil and pandas parse such spellings too, but one cell at a time, and they guess the order of
01/02/2024.
"""

import re

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
# By each name, and by each beginning of it that has three letters or more.
MONTHS = {
    name[:end]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for end in range(3, len(name) + 1)
} | {"mrz": 3}

_YEAR, _ANY_YEAR = r"(?P<year>\d{4})", r"'?(?P<year>\d{4}|\d\d)"
_NEAR_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d|9999)"  # where nothing else marks the cell as a date
_MONTH, _NAME = r"(?P<month>\d\d?)", r"(?P<name>[A-Za-zäéû]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE = r"(?: ?[A-Z]{1,5})?(?: ?[+-][\d:]+)?(?: [A-Z]{3,4}| ?[(\[][\w /]+[)\]])?"
_GAP = "[ \N{NARROW NO-BREAK SPACE}]?"
_CLOCK = rf"(?P<hour>\d\d?)(?::\d\d[\d:.,]*)?(?:{_GAP}(?P<half>[AaPp])\.?[Mm]\.?)?{_ZONE}"
_TIME = rf"(?:(?:[T ,]+| at ){_CLOCK})?"
_COMPACT_TIME = r"[T _]?(?P<hour>[0-2]\d)(?::?\d\d){1,2}Z?"

# Their `first` and `second` are the day and the month, in an order that only the column can show.
_SLASHED = rf"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]{_ANY_YEAR}{_TIME}$"
DOTTED = rf"^(?P<first>\d\d?)\. ?(?P<second>\d\d?)\. ?{_ANY_YEAR}\.?{_TIME}$"
FORMS = (
    rf"^(?P<year>-?\d{{4,5}})-(?P<month>\d\d)-(?P<day>\d\d){_TIME}$",
    rf"^{_YEAR}[/.年-] ?{_MONTH}[/.月-] ?{_DAY}[.日]?{_TIME}$",
    _SLASHED,
    DOTTED,
    rf"^{_WEEKDAY}{_DAY}(?:\.? +|[/.-]| de | of ){_NAME}(?:,? |[/.-]| de ){_ANY_YEAR}{_TIME}$",
    rf"^{_WEEKDAY}{_NAME}(?: +|[/-]){_DAY}(?:, ?|[ /-]){_ANY_YEAR}{_TIME}$",
    rf"^{_YEAR}[ /-]{_NAME}[ /-]{_DAY}{_TIME}$",
    rf"^{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK} {_YEAR}$",  # C's ctime
    rf"^{_DAY}/?{_NAME}/?{_ANY_YEAR}(?:[: ]{_CLOCK})?$",  # SAS, and web servers' logs
    rf"^{_NEAR_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\.0|{_COMPACT_TIME})?$",
    rf"^{_NEAR_YEAR}[/M-](?P<month>\d\d)$",
    rf"^{_MONTH}[/-]{_NEAR_YEAR}$",
    rf"^{_NAME}(?:,? |[/-]){_NEAR_YEAR}$",
    rf"^{_NAME}(?:-| ')(?P<year>\d\d)$",  # as a spreadsheet shows a month
)
# For a few cells Python is faster, since Arrow compiles an expression for every call.
ANY = "|".join(re.sub(r"\?P<\w+>", "?:", form) for form in FORMS)
ALL_SHORT = re.compile(r"\d\d[/.-]\d\d?[/.-]\d\d\b")  # as the year may come first

_OLD_TIME = (
    r"(?:[T ,]+(?P<hour>\d\d?):\d\d[\d:.,]* ?(?:(?P<half>[AaPp])[Mm])? ?(?:Z|UTC|[+-][\d:]+)?)?$"
)
_OLD_YEAR, _OLD_DAY = r"(?P<year>[12]\d{3})", r"(?P<day>\d\d?)"
_OLD_NAME = r"(?P<name>(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))[a-z]*\.?"
FORMS_OF_EDITION_1 = (
    rf"^{_OLD_YEAR}[/.-]{_MONTH}[/.-]{_OLD_DAY}{_OLD_TIME}",
    rf"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]{_OLD_YEAR}{_OLD_TIME}",
    rf"^{_OLD_DAY}\.{_MONTH}\.{_OLD_YEAR}{_OLD_TIME}",
    rf"^{_OLD_DAY}[ -]{_OLD_NAME}[ -]{_OLD_YEAR}{_OLD_TIME}",
    rf"^{_OLD_NAME} {_OLD_DAY},? {_OLD_YEAR}{_OLD_TIME}",
)
