"""OpenAI's Whisper, run by CTranslate2, which is three times as quick as transformers on a CPU."""

import hashlib
import logging
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.core.errors import ModelError, UsageError, missing_extra
from asdcli.formats.transcripts import Word
from asdcli.media.mel import slaney
from asdcli.media.sound import SAMPLE_RATE
from asdcli.models.store import cache_folder
from asdcli.runtime.threads import cores

# Unless told, these libraries report usage, and fetch code from the hub.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("USE_HUB_KERNELS", "0")
try:
    from tokenizers import Tokenizer
except ImportError as error:
    raise missing_extra("Transcribing", "transcribe") from error

SECONDS = 30  # that it hears at once
SAMPLE_SECONDS = 10  # tell a language as well, at a third of the cost
_SURE = 0.7  # the chance from which a guess of the language is trusted
_FFT, _STEP, _TICK = 400, 160, 0.02
_UNSPACED = ("zh", "ja", "th", "lo", "my", "yue")  # languages with no spaces between words
_LOOPING = 2.4  # text that compresses by more is repeating itself
_TEMPERATURES = (0.0, 0.4, 0.8)

_log = logging.getLogger(__name__)


class Whisper:
    def __init__(self, name: str, device: str = "auto", language: str | None = None) -> None:
        folder = _converted(name)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._model = _loaded(folder, device)
        self._end = self._tokenizer.token_to_id("<|endoftext|>")
        self.language = language and language.lower()
        known = self._tokenizer.token_to_id(f"<|{self.language}|>") is not None
        if language and not (known and (self._model.is_multilingual or self.language == "en")):
            raise UsageError(f"{name} has no language '{language}'. Give a code such as en or de.")
        if not self._model.is_multilingual:
            self.language = "en"
        _log.info("Loaded %s on %s.", name, self._model.device)

    def language_of(self, samples: np.ndarray) -> str | None:
        """Of up to `SAMPLE_SECONDS` of sound, if it is clear."""
        features = _features(samples, self._model.n_mels, SAMPLE_SECONDS)
        language, chance = self._guess(self._model.encode(features))
        return language if chance >= _SURE else None

    def words(self, samples: np.ndarray, expected: str | None = None) -> list[Word]:
        """Of up to `SECONDS` of sound. The `expected` language is taken unless another is clear."""
        model, heard = self._model, self._model.encode(_features(samples, self._model.n_mels))
        language, prompt = self.language, ["<|startoftranscript|>"]
        if not language:
            language, chance = self._guess(heard)
            language = expected if expected and chance < _SURE else language
        if model.is_multilingual:
            prompt += [f"<|{language}|>", "<|transcribe|>"]
        *start, untimed = map(self._tokenizer.token_to_id, [*prompt, "<|notimestamps|>"])
        for temperature in _TEMPERATURES:
            (result,) = model.generate(
                heard,
                [[*start, untimed]],
                beam_size=1,
                return_scores=True,
                return_no_speech_prob=True,
                sampling_topk=0 if temperature else 1,
                sampling_temperature=temperature or 1,
            )
            tokens = [token for token in result.sequences_ids[0] if token < self._end]
            text = self._tokenizer.decode(tokens).encode()
            if len(text) < _LOOPING * len(zlib.compress(text)):
                break
        if not tokens or (result.no_speech_prob > 0.6 and result.scores[0] < -1):
            return []
        (path,) = model.align(heard, start, [tokens], [max(len(samples) // _STEP, 2)])
        places, ticks = np.transpose(path.alignments)
        starts = np.append(ticks, ticks[-1])[np.searchsorted(places, np.arange(len(tokens) + 1))]
        return [
            Word(float(starts[first] * _TICK), float(starts[stop] * _TICK), text)
            for first, stop, text in self._split(tokens, language not in _UNSPACED)
        ]

    def _guess(self, heard: Any) -> tuple[str, float]:
        token, chance = self._model.detect_language(heard)[0][0]
        return token.strip("<|>"), chance

    def _split(self, tokens: list[int], spaced: bool) -> Iterator[tuple[int, int, str]]:
        """Each word's first token, the one after its last spoken one, and its text."""
        first = spoken = 0
        for stop in range(1, len(tokens) + 1):
            text = self._tokenizer.decode(tokens[first:stop])
            after = self._tokenizer.decode(tokens[stop : stop + 1])
            spoken = stop if text[-1:].isalnum() or spoken <= first else spoken
            begins = after[:1] == " " or (not spaced and (after[:1].isalnum() or "\ufffd" in after))
            if stop == len(tokens) or (begins and not text.endswith("\ufffd")):
                yield first, spoken, text
                first = stop


def _library() -> Any:
    try:
        import ctranslate2
    except ImportError as error:
        raise missing_extra("Transcribing", "transcribe") from error
    return ctranslate2


def _features(samples: np.ndarray, bands: int, seconds: int = SECONDS) -> Any:
    padded = np.pad(
        np.pad(samples, (0, seconds * SAMPLE_RATE - len(samples))), _FFT // 2, "reflect"
    )
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::_STEP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))) ** 2
    mel = np.log10((power @ slaney(bands)).clip(1e-10))
    mel = np.ascontiguousarray((mel.clip(mel.max() - 8).T[None] + 4) / 4, np.float32)
    return _library().StorageView.from_array(mel)


def _loaded(folder: Path, device: str) -> Any:
    library, (kind, _, number) = _library(), device.partition(":")
    if kind not in ("auto", "cpu", "cuda") or not (number or "0").isdecimal():
        raise UsageError(f"Whisper cannot run on '{device}'. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" or (kind == "auto" and library.get_cuda_device_count()):
        try:
            model = library.models.Whisper(str(folder), "cuda", device_index=int(number or 0))
            model.encode(_features(np.zeros(1, np.float32), model.n_mels))  # loads CUDA's libraries
            return model
        except (RuntimeError, ValueError) as error:
            if kind == "cuda":
                raise ModelError(
                    f"Whisper cannot use {device} ({error}). Use --device cpu."
                ) from error
            _log.warning("Whisper cannot use the GPU (%s), so it runs on the CPU.", error)
    return library.models.Whisper(str(folder), "cpu", compute_type="int8", intra_threads=cores())


def _converted(name: str) -> Path:
    """A folder in CTranslate2's format: the one given, or a conversion that is kept."""
    source = Path(name).expanduser()
    if all((source / file).is_file() for file in ("model.bin", "tokenizer.json")):
        return source
    stamps = sorted((str(path.resolve()), path.stat().st_mtime_ns) for path in source.glob("*"))
    key = hashlib.sha256(repr((name, stamps)).encode()).hexdigest()[:12]
    if (folder := cache_folder() / f"{source.name}-{key}").is_dir():
        return folder
    converters = _library().converters
    _log.info("Converting %s into %s.", name, folder)
    try:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        name = str(source) if source.is_dir() else name
        if (kind := transformers.AutoConfig.from_pretrained(name).model_type) != "whisper":
            raise ValueError(f"it is a {kind} model")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            made = Path(scratch, "model")
            converters.TransformersConverter(name).convert(str(made), quantization="int8")
            transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer.save(
                str(made / "tokenizer.json")
            )
            with suppress(OSError):  # another process was quicker
                made.rename(folder)
    except Exception as error:  # the hub, the checkpoints and the converter each raise their own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise ModelError(
            f"Cannot load {name}: {cause}. Give --whisper a size, a hub name or a model's folder."
        ) from error
    return folder
