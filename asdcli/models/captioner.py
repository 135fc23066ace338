"""The encoder-decoder with its image processor and tokenizer: loading, running and saving."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from asdcli.core.errors import ModelError, missing_extra
from asdcli.runtime.devices import find_device

# Unless told, these libraries report usage, and ask a web service to convert old checkpoints.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
try:
    import transformers
except ImportError as error:
    raise missing_extra("Captioning", "captions") from error

BEAMS = 5
_LONGEST = 32  # tokens


@dataclass(frozen=True, slots=True)
class CaptionNetwork:
    model: Any
    processor: Any
    tokenizer: Any

    @classmethod
    def load(cls, name: str, device: str) -> Self:
        """A trained captioner from the hub or a folder. Every weight must be in its files."""
        place = find_device(device)
        with _loading(name):
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            if not isinstance(config, transformers.VisionEncoderDecoderConfig):
                raise ValueError(f"it is a {config.model_type} model, not a vision encoder-decoder")
            loaded: Any = transformers.VisionEncoderDecoderModel.from_pretrained(
                name, config=config, output_loading_info=True, dtype=torch.float32
            )
            model, report = loaded
            # The decoder reads the encoder's tokens, never its pooler.
            if missing := sorted(key for key in report["missing_keys"] if ".pooler." not in key):
                raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
            return cls._complete(model.to(place), name, name)

    @classmethod
    def join(cls, encoder: str, decoder: str, device: str) -> Self:
        """An image model and a language model under new cross-attention, to be trained."""
        place = find_device(device)
        with _loading(f"{encoder} with {decoder}"):
            # `from_encoder_decoder_pretrained` fails on GPT-2 in transformers 5.
            config = transformers.AutoConfig.from_pretrained(decoder, trust_remote_code=False)
            config.is_decoder = config.add_cross_attention = True
            options: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}
            model = transformers.VisionEncoderDecoderModel(
                encoder=transformers.AutoModel.from_pretrained(encoder, **options),
                decoder=transformers.AutoModelForCausalLM.from_pretrained(
                    decoder, config=config, **options
                ),
            )
            return cls._complete(model.to(place), encoder, decoder)

    @classmethod
    def _complete(cls, model: Any, images: str, words: str) -> Self:
        tokenizer = transformers.AutoTokenizer.from_pretrained(words, trust_remote_code=False)
        if len(tokenizer) < model.config.decoder.vocab_size // 2:
            raise ValueError("its tokenizer files are missing")
        if Path(images).is_dir() and not (Path(images) / "preprocessor_config.json").exists():
            side = model.config.encoder.image_size  # a trainer's checkpoint: ViT's usual settings
            processor = transformers.ViTImageProcessor(size={"height": side, "width": side})
        else:
            processor = transformers.ViTImageProcessor.from_pretrained(images)
        for config in (model.config, model.generation_config):
            for name, token in (
                ("decoder_start_token_id", tokenizer.bos_token_id),
                ("eos_token_id", tokenizer.eos_token_id),
                ("pad_token_id", tokenizer.eos_token_id),
            ):
                if getattr(config, name, None) is None:
                    setattr(config, name, token)
        return cls(model.eval(), processor, tokenizer)

    @property
    def side(self) -> int:
        return self.model.config.encoder.image_size

    @torch.inference_mode()
    def beams(self, images: Sequence[np.ndarray]) -> list[list[str]]:
        """Each RGB image's five likeliest captions, the best first."""
        tokens = self.model.eval().generate(
            pixel_values=self._pixels(images),
            num_beams=BEAMS,
            num_return_sequences=BEAMS,
            max_new_tokens=_LONGEST,
            do_sample=False,
            early_stopping=True,
        )
        texts = [
            text.strip() for text in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        ]
        return [texts[first : first + BEAMS] for first in range(0, len(texts), BEAMS)]

    def loss(self, images: Sequence[np.ndarray], captions: Sequence[str]) -> torch.Tensor:
        """Cross-entropy per token. The end of a caption is learned; the padding after it is not."""
        config, ignored = self.model.generation_config, -100
        words = self.tokenizer(list(captions), add_special_tokens=False)["input_ids"]
        rows = [torch.tensor([*row[: _LONGEST - 1], self.tokenizer.eos_token_id]) for row in words]
        targets = torch.nn.utils.rnn.pad_sequence(rows, True, ignored).to(self.model.device)
        # Shifted here: versions of transformers disagree on whether `labels` are shifted once.
        inputs = targets.roll(1, 1).clamp(min=0)
        inputs[:, 0] = config.decoder_start_token_id
        logits = self.model.train()(self._pixels(images), inputs, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def save(self, folder: Path) -> None:
        for part in (self.model, self.processor, self.tokenizer):
            part.save_pretrained(folder)

    def _pixels(self, images: Sequence[np.ndarray]) -> torch.Tensor:
        batch = self.processor(list(images), return_tensors="pt", input_data_format="channels_last")
        return batch["pixel_values"].to(self.model.device)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (
        Exception
    ) as error:  # the hub, safetensors, pickle and the tokenizers each raise their own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        if isinstance(error, OSError) and not Path(name).exists():
            cause = "it is not a folder, and the Hugging Face hub lacks it or cannot be reached"
        raise ModelError(
            f"Cannot load the captioner {name}: {cause}. "
            "Give a ViT-GPT2 model's hub name, or a folder with its weights and tokenizer."
        ) from error
