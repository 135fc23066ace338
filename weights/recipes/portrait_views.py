"""Random views of people's portraits: framed, lit and backed as other cameras might."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from asdcli.models.appearance import FACE, FACE_ROW, HEIGHT, OUTSIDE, WIDTH


def random_pairs(tracks: Sequence[np.ndarray], random: np.random.Generator) -> Iterator[np.ndarray]:
    """Two views of each track."""
    # People in one scene share its light, so that light must not tell them apart.
    tint = np.exp(random.normal(0, 0.1, 3) + random.uniform(-0.5, 0.15))
    for track in tracks:
        for picture in track[random.choice(len(track), 2, replace=False)]:
            others = tracks[int(random.integers(len(tracks)))]
            other = others[random.integers(len(others))]
            yield _varied(picture, other, tint, random)


def _varied(
    picture: np.ndarray, other: np.ndarray, tint: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """One view of `picture`, with a backdrop cut from beside the head in `other`."""
    centre = np.array([WIDTH / 2, FACE_ROW])
    margin = (np.array(picture.shape[1::-1]) - [WIDTH, HEIGHT]) / 2
    turn, scale = random.normal(0, 6), np.exp(random.normal(0, 0.08))
    matrix = cv2.getRotationMatrix2D((centre + margin).tolist(), turn, scale)
    matrix[:, 2] += random.normal(0, 2.5, 2) - margin
    view = cv2.warpAffine(picture, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    if random.random() < 0.8:
        left, top = random.integers(12, 24), random.integers(12, 50)
        beside = other[:, :: random.choice([1, -1])][top : top + 50, left : left + 22]
        backdrop = cv2.resize(np.hstack([beside, beside[::-1, ::-1]]), (WIDTH, HEIGHT))
        mask = _silhouette(random)
        view = cv2.blendLinear(view, backdrop, mask, 1 - mask)
    gain = tint * np.exp(random.normal(0, 0.1, 3) + random.normal(0, 0.2))
    curve = 255 * gain * (np.arange(256)[:, None] / 255) ** np.exp(random.normal(0, 0.2))
    view = cv2.LUT(view, curve.clip(0, 255).astype(np.uint8)[None])
    shade = 1 + random.normal(0, 0.3) * np.linspace(-1, 1, WIDTH)[:, None]
    view = (view * shade.astype(np.float32)).clip(0, 255).astype(np.uint8)
    saturation = random.uniform(0.6, 1.4)  # cameras render colours differently
    view = cv2.transform(view, saturation * np.eye(3) + (1 - saturation) / 3)
    if random.random() < 0.4:
        view = cv2.GaussianBlur(view, (0, 0), random.uniform(0.3, 1.6))
    if random.random() < 0.4:  # a close-up
        view[random.integers(FACE_ROW + FACE // 2, HEIGHT) :] = OUTSIDE
    if random.random() < 0.2:
        view[: random.integers(FACE_ROW - FACE // 2 + 4)] = OUTSIDE
    return view[:, :: random.choice([1, -1])]


def _silhouette(random: np.random.Generator) -> np.ndarray:
    """Roughly where the head and shoulders are."""
    mask = np.zeros((HEIGHT, WIDTH), np.float32)
    across, down = (round(FACE * random.uniform(*r)) for r in ((0.45, 0.62), (0.65, 0.8)))
    cv2.ellipse(mask, (WIDTH // 2, FACE_ROW - 3), (across, down), 0, 0, 360, (1,), -1)
    shoulders = round(FACE * random.uniform(0.7, 1.2)), round(FACE * random.uniform(1.0, 1.2))
    cv2.ellipse(mask, (WIDTH // 2, HEIGHT), shoulders, 0, 0, 360, (1,), -1)
    return cv2.blur(mask, (5, 5))
