"""The paper's 14 actions (Table I), how to word and recognise each, and wording without gender."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple


class Action(NamedTuple):
    label: str
    pattern: str  # finds it in a caption; the first action that matches is the caption's
    captions: tuple[str, str, str]


# Numbered from 1, as in the table.
ACTIONS = (
    Action(
        "Hand raised in the air",
        r"\bin the air|\bwav(e|ing)|\b(rais|lift)\w* (\w+ )?hand|\bhands? (\w+ )?(raised|up)\b",
        ("is raising a hand in the air", "has a hand raised", "is lifting a hand in the air"),
    ),
    Action(
        "Hand touching the face",
        r"\b(touch|hand|scratch).*\b(face|chin|cheek|forehead|nose)\b",
        ("is touching their face", "has a hand on their face", "rests a hand against their face"),
    ),
    Action(
        "Hand raised with object",
        r"\b(hold|rais|lift).*\b(object|something|item)\b|\bholding (?!.*\bhand)",
        ("is holding up an object", "is raising an object", "lifts an object in one hand"),
    ),
    Action(
        "Hand movement (not raised)",
        r"\bgestur|\bmov\w* (\w+ )?hand|\bhands? (\w+ )?mov",
        ("is moving their hands", "is gesturing with low hands", "moves a hand low down"),
    ),
    Action(
        "Mouth occlusion with object",
        r"^(?=.*\bmouth)(?!.*\bhand).*\b(cover|hid|occlu|block|obstruct|behind|in front|mask)",
        (
            "has their mouth covered by an object",
            "has an object in front of their mouth",
            "has their mouth hidden behind an object",
        ),
    ),
    Action(
        "Mouth occlusion with hand",
        r"^(?=.*\bmouth).*\bhand",
        (
            "is covering their mouth with a hand",
            "has a hand in front of their mouth",
            "has their mouth hidden behind a hand",
        ),
    ),
    Action(
        "Mouth move from speech",
        r"\b(talk|speak|speech|saying)",
        ("is talking", "is speaking", "is moving their mouth to speak"),
    ),
    Action(
        "Mouth move from expression",
        r"\b(smil|laugh|express|grin|yawn|grimac)",
        (
            "is making a facial expression",
            "is moving their mouth in an expression",
            "shows an expression with their mouth",
        ),
    ),
    Action(
        "Mouth not moving",
        r"\b(silent|quiet|not (talk|speak))|^(?=.*\b(mouth|lips)).*\b(closed|shut|still|not mov)",
        ("is not moving their mouth", "keeps their mouth still", "is not talking"),
    ),
    Action(
        "Crossed arms",
        r"^(?=.*\barms).*\b(cross|fold)",
        ("has their arms crossed", "is crossing their arms", "has folded their arms"),
    ),
    Action(
        "Arms behind back",
        r"\bbehind (\w+ )?back",
        (
            "has their arms behind their back",
            "keeps both arms behind their back",
            "is putting their arms behind their back",
        ),
    ),
    Action(
        "Body in relaxed position",
        r"\b(relax|at ease|laid back|leaning back)",
        ("is in a relaxed position", "has a relaxed posture", "looks relaxed"),
    ),
    Action(
        "Body facing forward",
        r"\b(forward|straight ahead|facing|upright)",
        ("is facing forward", "has their body turned forward", "is facing straight ahead"),
    ),
    Action(
        "Wild body movement",
        r"\b(wild|abrupt|energetic|erratic|agitated)",
        ("is moving wildly", "is making wild body movements", "is moving their body abruptly"),
    ),
)
_PARTICULAR_FIRST = (6, 5, 11, 10, 14, 9, 3, 1, 2, 4, 8, 7, 12, 13)

_NOT_A_NOUN = (
    r"(?=\s*(?:[.,;!?]|$)|\s+(?:a|an|the|and|or|is|are|has|have|who|with|in|on|at|to|by|from|of|for"
    r"|as|while|next|near|behind|up|down)\b)"
)
_RELATIVES = (
    "(?:grand)?(?:mother|father|son|daughter)|mom|dad|sister|brother|husband|bride"
    "|boyfriend|girlfriend"
)
# Applied in order: words, what must follow them, and their replacement.
_NEUTRAL = [
    (re.compile(rf"\b(?:{words})\b{context}", re.IGNORECASE), replacement)
    for words, context, replacement in (
        ("(?:business|police|fire|sports|chair)?(?:wo)?men|boys|girls|ladies|guys", "", "people"),
        ("gentlemen|males|females|wives", "", "people"),
        (f"(?:{_RELATIVES})s", "", "people"),
        ("(?:business|police|fire|sports|chair)?(?:wo)?man|boy|girl|lady|guy", "", "person"),
        (f"gentleman|wife|groom|{_RELATIVES}", "", "person"),
        ("he|she", "", "the person"),
        ("male|female", r"(?=\s+(?:person|people)\b)\s+", ""),
        ("male|female", rf"(?:{_NOT_A_NOUN}|(?=\s+\w+(?:ing|[^isu]s)\b))", "person"),
        ("a (?:fe)?male", r"(?=\s+(?!uni|use|eu|one)[aeiou])", "an"),
        ("male|female", r"\s*", ""),
        ("himself|herself", "", "themselves"),
        ("hers", "", "theirs"),
        ("him", "", "them"),
        ("her", _NOT_A_NOUN, "them"),
        ("his|her", "", "their"),
    )
]


def neutral(caption: str) -> str:
    """The caption on one line, with "person" in place of any guess at a gender."""
    for pattern, replacement in _NEUTRAL:
        caption = pattern.sub(partial(_cased, replacement), caption)
    return " ".join(caption.split())


def action_of(caption: str) -> int | None:
    """The number of the action that a caption names, if it names one of the 14."""
    text = caption.lower()
    return next((n for n in _PARTICULAR_FIRST if re.search(ACTIONS[n - 1].pattern, text)), None)


def main_and_other(beams: Sequence[str]) -> tuple[str, str | None]:
    """The best caption, and the first that names another action."""
    main, *rest = map(neutral, beams)
    return main, next((caption for caption in rest if _doing(caption) - _doing(main)), None)


def _doing(caption: str) -> set[int | str]:
    # A model that was not fine-tuned names other actions: tell those apart by their verbs.
    action = action_of(caption)
    return {action} if action else set(re.findall(r"\b\w{3,}ing\b", caption.lower()))


def _cased(word: str, found: re.Match[str]) -> str:
    return word.capitalize() if found[0][0].isupper() else word
