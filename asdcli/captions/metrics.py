"""BLEU, ROUGE-L and METEOR, from NLTK and Google's rouge-score."""

import re
import warnings
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from asdcli.core.errors import missing_extra

try:
    from nltk.corpus import wordnet
    from nltk.translate.bleu_score import corpus_bleu
    from nltk.translate.meteor_score import meteor_score
    from rouge_score.rouge_scorer import RougeScorer
except ImportError as error:
    raise missing_extra("Scoring captions", "captions") from error


class _NoSynonyms:
    def synsets(self, word: str) -> list[Any]:
        return []


class _Words:
    """One tokenizer for every metric. rouge-score's own drops all letters beyond ASCII."""

    def tokenize(self, text: str) -> list[str]:
        return re.findall(r"\w+", text.lower())


def caption_scores(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> dict[str, float]:
    """BLEU over the whole set; the others as means of each image's best-matching reference.

    METEOR matches synonyms only if NLTK's WordNet is installed, and its name says when it does not.
    """
    words = _Words()
    said = [words.tokenize(caption) for caption in captions]
    expected = [[words.tokenize(text) for text in texts] for texts in references]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NLTK warns when it has no n-gram in common, and gives 0
        scores = {f"BLEU-{n}": float(corpus_bleu(expected, said, [1 / n] * n)) for n in range(1, 5)}
    rouge = RougeScorer(["rougeL"], tokenizer=words)
    best = map(rouge.score_multi, references, captions)
    scores["ROUGE-L"] = fmean(score["rougeL"].fmeasure for score in best)
    try:
        wordnet.ensure_loaded()
        name, synonyms = "METEOR", wordnet
    except LookupError:
        name, synonyms = "METEOR (no synonyms)", _NoSynonyms()
    pairs = zip(expected, said, strict=True)
    return scores | {name: fmean(meteor_score(*pair, wordnet=synonyms) for pair in pairs)}
