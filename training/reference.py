"""Stage 7: save the PyTorch models' outputs for one input each. The tests compare the NumPy models with them."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from recognizer.audio.decode import read_recording
from recognizer.audio.spectrum import compute_power_spectra
from recognizer.features import network, templates
from recognizer.features.phonemes import FEATURE_COUNT, Inventory
from recognizer.features.weights import WEIGHTS_PATH
from training import models

ROOT = Path(__file__).parent.parent
SLICE_COUNT = 40
PRONUNCIATION, ACCENT = (("m", "j", "ˈuː", "z", "ɪ", "k"),), "en-us"


def run_network(arrays: dict[str, NDArray], frames: NDArray[np.float32]) -> NDArray[np.float32]:
    model = models.AcousticNetwork(
        network.SPECTRAL_SIZE + 1, len(network.PITCHES_HZ), network.TAPS, len(arrays["stem.bias"])
    )
    models.import_weights(model, arrays)
    # A stream starts with zero states, and its stem reads two frames of silence, where the model pads with zeros.
    inputs = network.normalize_frames(np.pad(frames, ((network.PEAK_PAST_FRAMES + network.STEM_FRAMES - 1, 0), (0, 0))))
    model.stem.register_forward_hook(lambda _module, _inputs, output: output[:, 1:])
    return model.output(model(torch.from_numpy(inputs)[None]))[0, :SLICE_COUNT].numpy()


def run_template_model(arrays: dict[str, NDArray]) -> NDArray[np.float32]:
    names, accents = (arrays[f"template.{kind}_names"].tolist() for kind in ("feature", "accent"))
    model = models.TemplateModel(len(names), len(accents)).eval()
    models.import_weights(model, arrays, "template.")
    boundary = np.zeros((models.CONTEXT_RADIUS, FEATURE_COUNT), int)
    boundary[:, 0] = models.UNKNOWN_NEIGHBOUR
    features = torch.from_numpy(np.vstack([boundary, Inventory(names).encode(PRONUNCIATION), boundary]))
    contexts = features.unfold(0, 2 * models.CONTEXT_RADIUS + 1, 1).mT

    def run_model(contexts: torch.Tensor, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return model(contexts, torch.full((len(contexts),), accents.index(ACCENT)), positions)

    durations = templates.DURATION_SCALE * run_model(contexts, torch.full((len(contexts),), 0.5))[1][:, 0].exp()
    durations = durations.round().clamp(templates.MIN_DURATION, templates.MAX_DURATION).long()
    positions = torch.cat([(torch.arange(duration) + 0.5) / duration for duration in durations.tolist()])
    return run_model(contexts.repeat_interleave(durations, 0), positions)[0].numpy()


@torch.no_grad()
def main() -> None:
    arrays, samples = (
        dict(np.load(WEIGHTS_PATH)),
        read_recording(ROOT / "audio_samples/test/music/john_3.ogg").condition_samples(),
    )
    frames = network.compute_spectral_frames(compute_power_spectra(samples))
    outputs = {"outputs": run_network(arrays, frames), "template": run_template_model(arrays)}
    np.savez_compressed(ROOT / "tests/features/learned-reference.npz", frames=frames, **outputs)


if __name__ == "__main__":
    main()
