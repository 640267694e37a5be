"""The Flask app, and the server that runs it."""
