"""Every note and error that users read: a module a topic, a function a kind (see `text/message.py`)."""
