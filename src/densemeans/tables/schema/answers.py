"""Answers that have an order although they are typed as words: yes and no, agree and disagree."""

import re
from collections.abc import Iterable
from functools import partial

from densemeans.tables.cells.words import fold

NO = ("no", "n", "false", "f", "0", "0.0", "nein", "non", "nee", "não", "off", "否")
YES = ("yes", "y", "true", "t", "1", "1.0", "ja", "oui", "si", "sí", "sim", "on", "是")
# What a form's box holds when it is ticked. An empty one then means no.
TICKS = ("x", "✓", "✔", "☑", "checked")

# The scale of answers such as "5 - Strongly agree", whose scores are their ranks.
NUMBERS = "numbers"

_NON_ANSWER = re.compile(
    r"(?:i )?(?:do ?n[o'’]?t|can ?n?[o'’]?t) (?:know|say|choose).*|(?:i )?prefer not.*|refused"
    r"|not applicable|does not apply|no (?:answer|response|opinion)|not answered|unknown|skipped"
    r"|missing|dk|n/?a|"
)
# Each scale: the words for its lower and its upper end. Only the order of the scores matters.
_POLES = {
    "agree": "disagree",
    "satisfied": "dissatisfied|unsatisfied",
    "likely": "unlikely",
    "important": "unimportant",
    "happy": "unhappy",
    "accurate": "inaccurate",
    "comfortable": "uncomfortable",
    "interested": "uninterested",
    "easy": "difficult|hard",
    "good": "poor|bad",
    "high": "low",
    "positive": "negative",
    "support": "oppose",
    "like": "dislike",
    "large": "small",
    "often": "rarely|seldom",
    **dict.fromkeys(["useful", "helpful", "confident", "familiar", "concerned", "severe"], ""),
}
_DEGREES = {
    **dict.fromkeys(["strongly", "completely", "totally", "entirely", "extremely", "fully"], 4.0),
    "very much": 3.0,
    "very": 3.0,
    "": 2.0,
    "not": -2.0,
    "not at all": -4.0,
    **dict.fromkeys(["moderately", "mostly", "quite", "fairly"], 1.5),
    **dict.fromkeys(["somewhat", "rather", "tend to", "partly", "partially"], 1.0),
    **dict.fromkeys(["slightly", "a little", "mildly"], 0.5),
    **dict.fromkeys(["not very", "not so", "not too"], -1.0),
}
# Words that fit any scale, or make one by themselves.
_ALONE = {
    **{degree: score for degree, score in _DEGREES.items() if degree not in ("", "not")},
    **dict.fromkeys(["neutral", "neither", "undecided", "unsure", "not sure", "uncertain"], 0.0),
    **dict.fromkeys(["average", "medium", "mid", "ok", "okay", "sometimes"], 0.0),
    "some": 1.0,
    "moderate": 1.2,
    "terrible": -4.0,
    "below average": -1.0,
    "fair": -0.5,
    "above average": 1.0,
    "excellent": 4.0,
    "none": -5.0,
    "mild": -2.0,
    "quite a bit": 2.0,
    "never": -4.0,
    "almost never": -3.5,
    "occasionally": -1.0,
    "frequently": 2.0,
    "usually": 2.5,
    "most of the time": 2.5,
    "almost always": 3.5,
    "always": 4.0,
    "a lot": 3.0,
    "yearly": -1.5,
    "annually": -1.5,
    "quarterly": 0.2,
    "monthly": 0.5,
    "weekly": 2.2,
    "daily": 4.0,
}
_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_GRADED = re.compile(rf"(?:({_DEGREE}) )?(\w+)(?: ({_DEGREE}))?")
_SIDES = {
    word: (scale, sign)
    for scale, opposites in _POLES.items()
    for word, sign in [(scale, 1), *((word, -1) for word in opposites.split("|"))]
}
# 3, 3+, 18-24, <18, 65 or more, 4 stars, and 5 - Strongly agree.
_NUMBERED = re.compile(
    r"(?P<under>(?:<=?|≤|under |less than ) ?)?(?:>=?|≥|over |more than )? ?[$€£]?"
    r"(?P<start>\d+)(?:\+| or (?:more|older)| stars?| ?(?:-|–|to) ?[$€£]?(?P<stop>\d+)"
    r"|[ =:.()–-]+(?P<word>[^\d()]+)\)?)?"
)


def yes_and_no(labels: Iterable[str]) -> dict[str, bool] | None:
    """What each label says, if they are ways to type yes and no, or else that one cannot say."""
    keys = {label: key for label in labels if not _NON_ANSWER.fullmatch(key := fold(label))}
    said = {label: key in YES for label, key in keys.items() if key in YES or key in NO}
    lettered = len(keys) > 2 and max(map(len, keys.values())) == 1  # Such as f, n and t: a code.
    whole = len(said) == len(keys) and len(set(said.values())) == 2
    return said if whole and not lettered else None


def grade(labels: Iterable[str]) -> tuple[str, dict[str, float]] | None:
    """The scale that the labels are answers on, and a score for each; None if there is none.

    Labels such as "don't know" get no score.

    >>> grade(["Agree", "Don't know", "Strongly disagree", "Neither agree nor disagree"])
    ('agree', {'Agree': 2.0, 'Strongly disagree': -4.0, 'Neither agree nor disagree': 0.0})
    """
    keys = {label: fold(label.replace("_", " ")) for label in labels}
    keys = {label: re.sub(r"(\D+) \((\d+)\)$", r"\2 - \1", key) for label, key in keys.items()}
    keys = {label: key for label, key in keys.items() if not _NON_ANSWER.fullmatch(key)}
    # Where most steps are bare numbers, the words at the ends may be any.
    anchored = 2 * sum(map(str.isdecimal, keys.values())) >= len(keys) - 1 > 2
    for reader in partial(_numbered, anchored=anchored), _worded:
        found = {label: read for label, key in keys.items() if (read := reader(key))}
        scales = {scale for scale, _ in found.values()} - {""}
        scores = {label: score for label, (_, score) in found.items()}
        if len(found) == len(keys) > 1 and len(scales) <= 1 and len(set(scores.values())) > 1:
            # Bare numbers are categories only where someone has said so.
            bare = all(key.isdecimal() for key in keys.values())
            return None if bare else (min(scales, default=""), scores)
    return None


def _worded(key: str) -> tuple[str, float] | None:
    if key in _ALONE or re.fullmatch(r"neither \w+ n?or \w+", key):
        return "", _ALONE.get(key, 0.0)
    if (match := _GRADED.fullmatch(key)) and match[2] in _SIDES:
        scale, sign = _SIDES[match[2]]
        return scale, sign * _DEGREES[match[1] or match[3] or ""]
    return None


def _numbered(key: str, anchored: bool) -> tuple[str, float] | None:
    match = _NUMBERED.fullmatch(re.sub(r"(?<=\d),(?=\d{3})", "", key))
    if not match or (match["word"] and not (anchored or _worded(match["word"].strip()))):
        return None
    start = int(match["start"][:18])
    if match["stop"] and len(match["stop"]) < 18 and int(match["stop"]) <= start:
        return None  # A score, a season or a part's number.
    return NUMBERS if match["word"] else "", start - 0.5 * bool(match["under"])
