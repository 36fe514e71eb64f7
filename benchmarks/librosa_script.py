"""A minimal recognizer on librosa, as the baseline for start-up: `python librosa_script.py TEMPLATES.npz FILE`."""

import sys

import librosa
import numpy as np


def compute_mfcc(path: str) -> np.ndarray:
    return librosa.feature.mfcc(y=librosa.load(path, sr=16_000)[0], sr=16_000, n_mfcc=13, n_fft=512, hop_length=160)


if __name__ == "__main__":
    templates, query = np.load(sys.argv[1]), compute_mfcc(sys.argv[2])
    print(min(templates, key=lambda name: librosa.sequence.dtw(query, templates[name], backtrack=False)[-1, -1]))
