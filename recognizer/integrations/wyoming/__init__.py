"""A library as a Wyoming service: wake word detection and speech to text, for Home Assistant and its satellites."""
