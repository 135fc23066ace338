"""Windowed scoring, blocks and the feature seam."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from conftest import SAMPLE, SAMPLE_LABELS
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from asdcli.core import geometry
from asdcli.detection.crops import TrackInputs
from asdcli.detection.optical_flow import face_flow
from asdcli.detection.scoring import score
from asdcli.detection.streaming import stream_tracks
from asdcli.detection.tracking.blocks import blocks
from asdcli.formats.ava import read_rows
from asdcli.formats.tracks import to_tracks
from asdcli.media.frame import Frame
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe
from asdcli.models.speaker import checkpoints, specs
from asdcli.models.speaker.audio import audio_features
from asdcli.models.speaker.network import Network


class Sums(Network):
    """Arithmetic with a known answer: each frame's value summed with its neighbours'."""

    def __init__(self, spec, most=None):
        super().__init__(spec)
        self.encoded, self.most = 0, most

    def encode(self, inputs):
        values = inputs["face"][:, :, 0, 0]
        if self.most and len(values) > self.most:
            raise torch.OutOfMemoryError
        self.encoded += values.numel()
        reach = self.spec.context
        return {"face": F.pad(values, (reach, reach)).unfold(1, 2 * reach + 1, 1).sum(-1)}

    def decide(self, codes, without=()):
        return {"talk": codes["face"], "mean": codes["face"].mean(1, True).expand_as(codes["face"])}


def scenes_of(tracks, step):
    """Tracks are (first frame, values)."""
    for start in range(0, max(first + len(values) for first, values in tracks), step):
        inputs = []
        for name, (first, values) in enumerate(tracks):
            part = values[max(start - first, 0) : max(start + step - first, 0)]
            if len(part):
                arrays = {"face": part[:, None, None], "sound": np.zeros((len(part), 640), "f4")}
                inputs.append(TrackInputs(str(name), max(start, first), arrays))
        yield inputs


def collect(scores, name="talk"):
    found = {}
    for piece in scores:
        first, parts = found.setdefault(piece.track_id, (piece.first, []))
        assert piece.first == first + sum(map(len, parts))
        parts.append(piece.values[name])
    return {id: (first, np.concatenate(parts)) for id, (first, parts) in found.items()}


@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 90)), min_size=1, max_size=4),
    st.integers(1, 45),
    st.integers(10, 20),
    st.sampled_from([None, 1]),
)
def test_every_frame_is_scored_once_with_its_full_context(spans, step, hop, most):
    spec = replace(specs.LR_ASD, window=20, hop=hop, context=3, face=specs.Crop(1))
    random = np.random.default_rng(0)
    tracks = [(first, random.integers(0, 255, length, np.uint8)) for first, length in spans]
    network = Sums(spec, most)
    found = collect(score(network, scenes_of(tracks, step)))
    for name, (first, values) in enumerate(tracks):
        assert found[str(name)][0] == first
        np.testing.assert_allclose(found[str(name)][1], np.convolve(values, np.ones(7))[3:-3])
    assert network.encoded <= sum(length for _, length in spans) * (hop + 6) / hop


def test_windows_that_disagree_are_cross_faded():
    spec = replace(specs.LR_ASD, window=40, hop=20, context=0, face=specs.Crop(1))
    scores = score(Sums(spec), scenes_of([(0, np.arange(200, dtype=np.uint8))], 25))
    assert np.abs(np.diff(collect(scores, "mean")["0"][1])).max() < 2  # unfaded, they jump by 20


def sample_clips(spec):
    info = probe(SAMPLE)
    tracks = to_tracks(read_rows(SAMPLE_LABELS), info.width, info.height)
    tracks = [replace(track, bodies=geometry.squares(track.faces, 2.5)) for track in tracks]
    with stream_tracks(info, find_sound(info), spec, tracks) as scenes:
        return list(scenes)


@pytest.mark.parametrize("model", ["bias", "flow"])
def test_a_tracks_scores_do_not_depend_on_its_batch(model):
    network = checkpoints.load(model).network.for_inference(torch.device("cpu"), torch.float32)
    scenes = sample_clips(network.spec)[:5]
    together = collect(score(network, scenes))["sample:1"][1]
    alone = collect(score(network, (inputs[1:] for inputs in scenes)))["sample:1"][1]
    np.testing.assert_allclose(together, alone, atol=1e-3)


@pytest.mark.parametrize("model", ["flow", "lr-asd"])
def test_encoding_in_pieces_changes_nothing(model, monkeypatch, request):
    if model == "lr-asd":
        request.getfixturevalue("shared")
    network = checkpoints.load(model).network.for_inference(torch.device("cpu"), torch.float32)
    scenes = sample_clips(network.spec)[:2]
    assert len(network.pieces(torch.empty(2, 40), 36)) > 1
    pieced = collect(score(network, scenes))["sample:1"][1]
    monkeypatch.setattr(network, "pieces", lambda frames, _: [slice(0, frames.shape[1])])
    whole = collect(score(network, scenes))["sample:1"][1]
    np.testing.assert_allclose(pieced, whole, atol=1e-3)


def test_windowed_lr_asd_follows_one_whole_pass(shared):
    network = checkpoints.load("lr-asd").network.for_inference(torch.device("cpu"), torch.float32)
    scenes = [inputs[:1] for inputs in sample_clips(network.spec)]
    windowed = torch.from_numpy(collect(score(network, scenes))["sample:0"][1])
    whole = {
        name: torch.from_numpy(np.concatenate([c[0].arrays[name] for c in scenes]))[None].float()
        for name in ("face", "sound")
    }
    codes = network.encode(whole | {"audio": audio_features(whole["sound"], network.spec)})
    assert (windowed.sigmoid() - network.decide(codes)["talk"][0].sigmoid()).abs().max() < 0.1


@given(st.lists(st.floats(0.004, 0.7), max_size=80), st.sampled_from([20, 25]))
def test_blocks_tile_the_clock_and_keep_the_nearest_frames(gaps, rate):
    times, plane = np.cumsum([0, *gaps]), np.zeros((4, 4), np.uint8)
    made = list(blocks((Frame(time, plane, plane, plane, 4, 4) for time in times), rate))
    assert list(np.concatenate([block.times for block in made])) == list(times)
    assert all(a.ticks(rate).stop == b.ticks(rate).start for a, b in pairwise(made))
    for block in made:
        ticks = np.array(block.ticks(rate)) / rate
        for tick, frame in zip(ticks, block.nearest(ticks), strict=True):
            assert abs(frame.time - tick) <= np.abs(times - tick).min() + 1e-6


def test_flow_has_the_direction_and_size_of_a_known_motion():
    texture = np.random.default_rng(0).integers(16, 235, (50, 50), np.uint8)
    texture = cv2.resize(texture, (400, 400), interpolation=cv2.INTER_CUBIC)
    before, after = (
        Frame(0, plane, plane, plane, 400, 400)
        for plane in (texture, np.roll(texture, (-4, 6), (0, 1)))
    )
    field = face_flow(before, after, np.array([100.0, 100, 228, 228]), 64)
    np.testing.assert_allclose(np.median(field, (0, 1)), [3, -2], atol=0.15)  # at half size


def test_flow_is_never_taken_across_a_cut(tmp_path):
    from forms import pictures_of, save

    picture = next(pictures_of(SAMPLE))[1]
    video = save(
        tmp_path / "cut", [(n / 25, picture[:, :: 1 if n < 25 else -1]) for n in range(50)]
    )
    track = to_tracks(read_rows(SAMPLE_LABELS), 960, 540)[0].select(slice(50))
    track = replace(track, faces=track.faces[[0] * 50])
    with stream_tracks(probe(video), None, specs.FLOW, [track]) as scenes:
        fields = np.concatenate([own.arrays["flow"] for inputs in scenes for own in inputs])
    assert fields.shape == (40, 64, 64, 2)
    assert np.abs(fields).mean((1, 2, 3)).max() < 0.2


def test_the_flow_models_layers_are_those_of_table_1():
    network = checkpoints.load("flow").network
    seen = []
    for layer in network.visual.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(
                lambda conv, inputs, _: seen.append(
                    (conv.stride[0], conv.kernel_size[0], conv.groups > 1, *inputs[0].shape[1:3])
                )
            )
    shapes = {"face": (128, 128), "flow": (64, 64, 2), "audio": (5, 64)}
    codes = network.encode({name: torch.zeros(1, 2, *shape) for name, shape in shapes.items()})
    # stride, kernel, depthwise, input depth, input size
    assert seen == [
        (2, 3, False, 20, 128),
        *((1, 3, True, 32, 64), (1, 1, False, 32, 64)),
        *((2, 3, True, 64, 64), (1, 1, False, 64, 32)),
        *((1, 3, True, 64, 32), (1, 1, False, 64, 32)),
        *((2, 3, True, 64, 32), (1, 1, False, 64, 16)),
        *((1, 3, True, 64, 16), (1, 1, False, 64, 16)),
        *((2, 3, True, 128, 16), (1, 1, False, 128, 8)),
    ]
    assert codes["face_maps"].shape[2:] == (128, 8, 8)
    assert codes["audio"].shape[2:] == (128,)
    assert network.encoder.hidden_size == network.decoder.hidden_size == 512
