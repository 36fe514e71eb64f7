"""Decoding, signal conditioning, voice activity detection, and the microphone."""
