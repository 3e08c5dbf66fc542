"""Text as people type it: one level in two spellings, or numbers and dates that are no levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from .tables import spells_a_number

Where = Callable[[Any], str]  # a level, and where to find it

AS_LEVELS = (
    "If they are levels, make the column categorical, as with pandas' .astype('category') or "
    "polars' .cast(pl.Categorical)."
)

_NUMBER = r"(?:USD|EUR|GBP|CHF)?[\s$€£¥₹(+−-]*[.,]?\d[\d\s.,'’]*(?:[eE][+-]?\d+)?"
_AMOUNT = re.compile(_NUMBER + r"[\s$€£¥₹%)-]*")
# "3 kg" and "3g" have a unit, but "4th" and "3B" are names.
_WITH_UNIT = re.compile(_NUMBER + r"(?!th\b)((?:(?<=\s)[^\W\d]|[^\W\d]{2}|[gmsk°])\D{0,10}[23]?)")
_DATE = re.compile(r"\s*\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1(\d\d?|\d{4})([\sT].*)?")
_NO_WIDTH = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_TYPESET = str.maketrans("‘’“”‐–—−", "''\"\"----", _NO_WIDTH)
# As NumPy, pandas and spreadsheets write a missing value. "NA" and "None" can be real levels.
MISSING = ("", "nan", "NaN", "<NA>", "N/A", "n/a", "#N/A")


def look(level: object) -> str:
    """What a reader sees of a level, without its padding and its way of storing characters."""
    level = int(level) if isinstance(level, float) and level.is_integer() else level
    return " ".join(unicodedata.normalize("NFKC", str(level)).translate(_TYPESET).split())


def near_miss(level: object, known: Iterable[object]) -> str:
    """A sentence about the known level that was probably meant, if there is one."""
    for other in known:
        if look(other).casefold() == look(level).casefold():
            return f" If it means {_shown(other, level)}, write it so."
    return ""


def _shown(level: object, beside: object) -> str:
    """With escapes, if the two would print alike."""
    first, second = (unicodedata.normalize("NFC", repr(x)) for x in (level, beside))
    return ascii(level) if first == second else repr(level)


def check_spellings(
    title: str, levels: Iterable[Any], declared: Sequence[Collection[Any]], at: Where
) -> None:
    """Refuse levels that look alike. Case alone tells apart two that were `declared` together."""
    earlier: dict[str, list[Any]] = {}
    for level in levels:
        for other in (alike := earlier.setdefault(look(level).casefold(), [])):
            in_case = look(other) != look(level)
            if in_case and any(other in both and level in both for both in declared):
                continue
            how, keep = "spaces, in type, or in how accents and signs are stored", "rename one"
            if in_case:
                how = "case" + " and spacing" * (str(other).casefold() != str(level).casefold())
                keep += (
                    ", or declare both in an ordered categorical, as with pandas.Categorical("
                    "column, categories, ordered=True) or a polars Enum"
                )
            good, bad = sorted((other, level), key=lambda x: str(x) != look(x))  # unpadded first
            raise ValueError(
                f"{title} holds {at(other)} and {at(level)}, which differ only in {how}. If they "
                f"mean the same, write {_shown(good, bad)} for {_shown(bad, good)} throughout. "
                f"If not, {keep}."
            )
        alike.append(level)


def check_words(title: str, texts: Sequence[str], at: Where) -> None:
    """Refuse text that is mostly dates or amounts."""
    sample = texts[:: 1 + len(texts) // 1000]
    dates, amounts = ([*filter(form.fullmatch, sample)] for form in (_DATE, _AMOUNT))
    if 2 * len(dates) > len(sample):
        raise dates_error(title, at(dates[0]))
    # Two amounts are as good as two levels, and a word that comes once is no unit.
    units = {text: found[1].strip() for text in sample if (found := _WITH_UNIT.fullmatch(text))}
    counts = Counter(units.values())
    measured = [text for text, unit in units.items() if counts[unit] > 2]
    if 2 * (len(amounts) + len(measured)) <= len(sample):
        return
    odd = next((text for text in measured or texts if not spells_a_number(text)), None)
    if odd is None:
        odd, remedy = amounts[0], "Convert it to numbers, as with pandas.to_numeric."
    elif measured:
        remedy = (
            "Convert it to numbers in one unit, as with pandas' "
            f".str.replace({units[odd]!r}, '').astype(float)."
        )
    elif _AMOUNT.fullmatch(odd):
        remedy = (
            "Say how the file writes numbers, as with pandas.read_csv(decimal=',') or "
            "thousands=',', and strip any spaces and units."
        )
    else:
        remedy = "Correct that entry, or drop its row, and convert the column to numbers."
    raise ValueError(f"{title} looks like numbers, but holds {at(odd)}. {remedy} {AS_LEVELS}")


def dates_error(title: str, example: str) -> ValueError:
    return ValueError(
        f"{title} holds dates or times, such as {example}, and not real numbers. Turn them into "
        "an amount, such as days since the first, or into levels, such as the weekday, or drop "
        "the column."
    )
