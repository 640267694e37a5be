"""Prints the OpenAPI document, from which `make lint` generates the scripts' types."""

import json

from flask import Flask

from annotator.web.app import TOPICS
from annotator.web.openapi import describe_api

app = Flask(__name__)
for topic in TOPICS:
    app.register_blueprint(topic.blueprint)
print(json.dumps(describe_api(app)))
