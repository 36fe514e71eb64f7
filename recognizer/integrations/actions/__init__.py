"""The actions of a command: run a program, publish to MQTT, or POST to a URL."""
