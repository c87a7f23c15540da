"""Where events go: the journal, ZeroMQ and MQTT."""
