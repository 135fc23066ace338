"""Describing speakers in words with ViT-GPT2. Importing this needs neither torch nor the extra."""

from asdcli.captions.captioner import Captioner
from asdcli.captions.coco import build_coco
from asdcli.captions.store import DEFAULT
from asdcli.captions.training import Tuned, evaluate_captioner, finetune

__all__ = [
    "DEFAULT",
    "Captioner",
    "Tuned",
    "build_coco",
    "evaluate_captioner",
    "finetune",
]
