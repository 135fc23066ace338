"""COCO-captions JSON, in which ASD-Text is distributed: reading it, and building it from a CSV."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from asdcli.captions.wording import ACTIONS
from asdcli.core.errors import InputError
from asdcli.core.files import check_replaceable, whole_file

Examples = dict[Path, list[str]]
"""Each image's captions."""

_IMAGE_COLUMNS, _ACTION_COLUMNS = ("image", "file_name", "file"), ("actions", "action")


def read_image(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image. Replace or remove it.") from error


def read_coco(path: Path, images: Path | None = None) -> Examples:
    """File names are relative to `images`, which defaults to the file's own folder."""
    examples = defaultdict(list)
    try:
        stored = json.loads(path.read_bytes())
        names = [image["file_name"] for image in stored["images"]]
        folder = _image_folder(path, images or path.parent, names)
        files = {image["id"]: folder / image["file_name"] for image in stored["images"]}
        for annotation in stored["annotations"]:
            if annotation["image_id"] not in files:
                raise ValueError(f"no image has the id {annotation['image_id']!r}")
            if caption := " ".join(annotation["caption"].split()):
                examples[files[annotation["image_id"]]].append(caption)
        if not examples:
            raise ValueError("it has no captions")
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} cannot be read as COCO captions: {cause}. Give JSON with 'images' "
            "(id, file_name) and 'annotations' (image_id, caption)."
        ) from error
    if missing := [file for file in examples if not file.is_file()]:
        raise InputError(
            f"{len(missing)} of the images in {path} do not exist, such as {missing[0]}. "
            "Give the folder that their file names start from."
        )
    return dict(examples)


def _image_folder(path: Path, given: Path, names: list[str]) -> Path:
    """ASD-Text, like COCO, keeps each split's pictures apart, in a folder that no JSON names."""
    named = re.search(r"(?<![a-z])(train|val)", path.stem.lower())
    splits = [f"{named[1]}2017"] if named else ["train2017", "val2017"]
    parents = given, given.resolve().parent
    folders = dict.fromkeys((parent / split).resolve() for parent in parents for split in splits)
    found = [f for f in folders if all((f / name).is_file() for name in names)]
    is_split = given.resolve().name in ("train2017", "val2017")
    if not found or (all((given / n).is_file() for n in names) and not (named and is_split)):
        return given
    if len(found) > 1 and not named:
        raise InputError(
            f"Both {found[0]} and {found[1]} have the images of {path}. Choose one with --images."
        )
    return found[0]


def build_coco(path: Path, output: Path, force: bool = False) -> Path:
    """From a CSV with the columns `image` and `actions`, three captions for each action.

    Actions are Table I's numbers or labels, joined by semicolons. Images are relative to the CSV.
    """
    actions = _read_table(path)
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for id, (file, numbers) in enumerate(actions.items(), 1):
        height, width, _ = read_image(file).shape
        name = Path(os.path.relpath(file, output.parent.resolve())).as_posix()
        images.append({"id": id, "file_name": name, "width": width, "height": height})
        for caption in (text for n in sorted(numbers) for text in ACTIONS[n - 1].captions):
            entry = {"id": len(annotations) + 1, "image_id": id, "caption": f"A person {caption}."}
            annotations.append(entry)
    with whole_file(output, [path, *actions]) as scratch:
        stored = {"info": {}, "images": images, "annotations": annotations}
        scratch.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
        check_replaceable(output, lambda: output.read_bytes() == scratch.read_bytes(), force)
    return output


def _read_table(path: Path) -> dict[Path, set[int]]:
    from asdcli.formats.table import Table

    def column(cells: list[str], names: tuple[str, ...]) -> int | None:
        return next((index for index, cell in enumerate(cells) if cell.lower() in names), None)

    def is_header(cells: list[str]) -> bool:
        return None not in (column(cells, _IMAGE_COLUMNS), column(cells, _ACTION_COLUMNS))

    def existing(name: str) -> Path:
        if not (file := path.parent / name).is_file():
            raise ValueError(f"the image {name!r} does not exist. Give its path from this file.")
        return file.resolve()

    table = Table.find(path, is_header, is_row=lambda _: False)
    if not table or not table.sample or table.width < 2:
        raise InputError(f"{path} has no rows under the header image,actions. Give both columns.")
    image, action = (column(table.header or [], n) or 0 for n in (_IMAGE_COLUMNS, _ACTION_COLUMNS))
    actions: dict[Path, set[int]] = defaultdict(set)
    for chunk in table.chunks():
        files, numbers = chunk.texts(image, existing, object), chunk.texts(action, _numbers, object)
        for file, found in zip(files, numbers, strict=True):
            actions[file] |= found
    return actions


def _numbers(cell: str) -> set[int]:
    known = {key: n for n, a in enumerate(ACTIONS, 1) for key in (str(n), a.label.lower())}
    names = re.split(r"\s*[;,|]\s*|(?<=\d)\s+(?=\d)", cell.lower().strip(";, "))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"{unknown[0]!r} is not an action. Use 1 to {len(ACTIONS)}, or a label such as "
            f"{ACTIONS[0].label!r}."
        )
    return {known[name] for name in names}
