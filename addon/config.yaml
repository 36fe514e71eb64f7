name: recognizer
version: "0.3.0"
slug: recognizer
description: Offline wake words and speech to text, for phrases that you type or record
arch:
  - aarch64
  - amd64
discovery:
  - wyoming
ingress: true
ingress_port: 8765
ingress_stream: true
panel_icon: mdi:microphone-message
ports:
  10400/tcp: null
ports_description:
  10400/tcp: Wyoming, for clients other than Home Assistant. It has no password.
map:
  - type: homeassistant_config
    read_only: true
backup: cold
options:
  language: en
  wake_words:
    - hey computer
  keep: 0
schema:
  language: str
  wake_words:
    - str
  keep: int(0,10000)
  sentences: str?
  fallback: str?
