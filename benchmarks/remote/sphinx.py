"""PocketSphinx with its bundled American English model, under a JSGF grammar."""

from functools import cache

import numpy as np
from pocketsphinx import Decoder

# Its dictionary lacks these words of the benchmarks.
_PRONUNCIATIONS = {"americano": "AH M EH R IH K AA N OW"}


@cache
def _create_decoder(grammar: str) -> Decoder:
    decoder = Decoder(lm=None, loglevel="FATAL")
    for word, phones in _PRONUNCIATIONS.items():
        if decoder.lookup_word(word) is None:
            decoder.add_word(word, phones)
    decoder.add_jsgf_string("grammar", grammar)
    decoder.activate_search("grammar")
    return decoder


def transcribe_recordings(grammar: str, recordings: list[np.ndarray]) -> list[str]:
    """`recordings` are floats at 16 kHz."""
    decoder, transcripts = _create_decoder(grammar), []
    for samples in recordings:
        decoder.start_utt()
        decoder.process_raw((samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        transcripts.append(hypothesis.hypstr if (hypothesis := decoder.hyp()) else "")
    return transcripts
