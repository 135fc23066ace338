"""Choosing the sound tracks that carry the conversation."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from av.audio import AudioStream
from av.stream import Disposition

from asdcli.core.clock import Clock
from asdcli.core.errors import InputError
from asdcli.core.records import SoundSource, VideoInfo
from asdcli.media.container import is_untimed, open_media
from asdcli.media.sound import read_track

_NO_SOUND = "Pass --no-audio to score lip and body motion alone."
_ASIDE = Disposition.comment | Disposition.dub | Disposition.visual_impaired
_ASIDE |= Disposition.descriptions | Disposition.karaoke | Disposition.clean_effects
_ASIDE_TITLE = re.compile(r"commentary|\bdub(bed)?\b|descripti(on|ve)", re.IGNORECASE)
_SILENT = 1e-4  # the highest sample: three steps of 16-bit sound
_RATE, _STEP = 8000, 2000  # samples a second, and in each measure of loudness
_STEADY = 1.5  # hiss and hum are never this many times louder than at their quietest
_ALIKE = 0.5  # the correlation of loudness from which two tracks tell one story
_NEW = 0.03  # the share of a track's loud moments that the others must lack, for it to add any


def find_sound(
    info: VideoInfo,
    file: Path | None = None,
    track: int | None = None,
    start: float = 0.0,
    end: float | None = None,
) -> SoundSource:
    """The video's sound, or that of `file`, which starts with the first frame.

    Unless one `track` is asked for, it is every one that adds to the talk from `start` to `end`.
    """
    path = file or info.path
    with open_media(path) as container:
        streams = container.streams.audio
        if not streams:
            raise InputError(f"{path} has no audio stream. {_NO_SOUND}")
        if track is not None and not 0 <= track < len(streams):
            raise InputError(
                f"{path} has no audio stream {track}. "
                f"Pass --audio-stream with a number from 0 to {len(streams) - 1}."
            )
        numbers = range(len(streams)) if track is None else [track]
        usable = sorted(
            (n for n in numbers if streams[n].codec_context), key=lambda n: _rank(streams[n])
        )
        if not usable:
            raise InputError(
                f"The sound of {path} is in a format that cannot be decoded. "
                "Pass --audio-stream, --audio or --no-audio."
            )
        languages = {n: _language(streams[n]) for n in usable}
        asides = {n for n in usable if _is_aside(streams[n])}
    source = open_sound(info, file, usable)
    main = next((n for n in usable if not _is_silent(source, n)), None)
    if main is None:
        what = "sound" if track is None else f"audio stream {track}"
        raise InputError(f"The {what} of {path} is only silence. {_NO_SOUND}")
    rivals = [n for n in usable[usable.index(main) + 1 :] if n not in asides]
    if languages[main]:
        rivals = [n for n in rivals if languages[n] in (None, languages[main])]
    tracks = _conversation(source, [main, *rivals], languages, start, end) if rivals else [main]
    return open_sound(info, file, sorted(tracks))


def open_sound(info: VideoInfo, file: Path | None, tracks: Sequence[int]) -> SoundSource:
    """Tracks that are chosen already."""
    with open_media(file or info.path) as container:
        starts = (float((s.start_time or 0) * (s.time_base or 0)) for s in container.streams.audio)
        own_start = min((time for n, time in enumerate(starts) if n in tracks), default=0.0)
        clock = Clock(own_start) if file or is_untimed(container) else info.clock
        return SoundSource(file or info.path, tuple(tracks), clock, len(container.streams.audio))


def default_track(path: Path) -> list[int]:
    """The track that a player takes; or none, if there is no sound that can be decoded."""
    with open_media(path) as container:
        streams = container.streams.audio
        usable = [n for n, stream in enumerate(streams) if stream.codec_context]
        return sorted(usable, key=lambda n: not streams[n].disposition & Disposition.default)[:1]


def _rank(stream: AudioStream) -> tuple[bool, ...]:
    """The track that is likeliest to be the speakers' own sorts first."""
    lacks = (not stream.disposition & flag for flag in (Disposition.original, Disposition.default))
    return _is_aside(stream), *lacks


def _is_aside(stream: AudioStream) -> bool:
    """Whether it is marked as a dub, a commentary or the like."""
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    titles = " ".join(tags.get(key, "") for key in ("title", "name", "handler_name"))
    return bool(stream.disposition & _ASIDE or _ASIDE_TITLE.search(titles))


def _language(stream: AudioStream) -> str | None:
    return None if stream.language in (None, "", "und") else stream.language


def _is_silent(source: SoundSource, track: int) -> bool:
    with closing(read_track(source, track)) as pieces:
        return not any(np.abs(samples).max() > _SILENT for _, samples in pieces)


def _conversation(
    source: SoundSource,
    tracks: list[int],
    languages: dict[int, str | None],
    start: float,
    end: float | None,
) -> list[int]:
    """The first track that is not mere hiss, and those in its language that add to it."""
    measured = {n: _loudness(source, n, start, end) for n in tracks}
    length = max(map(len, measured.values()))
    levels = {n: np.pad(own, (0, length - len(own))) for n, own in measured.items()}
    lively = [n for n in tracks if _varies(measured[n])]
    chosen = lively[:1] or tracks[:1]
    for n in lively[1:]:
        same_language = languages[n] in (None, languages[chosen[0]])
        if same_language and not any(_repeats(levels[n], levels[other]) for other in chosen):
            chosen.append(n)
    return chosen


def _loudness(source: SoundSource, track: int, start: float, end: float | None) -> np.ndarray:
    """The root mean square of each quarter second from `start`."""
    levels: list[float] = []
    with closing(read_track(source, track, start, _RATE)) as pieces:
        for position, samples in pieces:
            if end is not None and position >= end * _RATE:
                break
            if (step := round((position - start * _RATE) / _STEP)) >= len(levels):
                levels += [0.0] * (step - len(levels)) + [float(samples.std())]
    return np.array(levels)


def _varies(levels: np.ndarray) -> bool:
    return len(levels) > 0 and levels.max() > max(_STEADY * np.quantile(levels, 0.1), _SILENT)


def _repeats(levels: np.ndarray, other: np.ndarray) -> bool:
    """An unmarked dub, or another mix, is loud when the other track is, and at no other time."""
    loud, theirs = (own / max(np.quantile(own, 0.95), own.max() / 4) for own in (levels, other))
    new = (theirs[loud > 0.3] < 0.1).mean()
    return bool(new < _NEW and np.corrcoef(levels, other)[0, 1] > _ALIKE)
