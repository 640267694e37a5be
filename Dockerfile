FROM python:3.11-slim

# A workspace is a git repository.
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.lock /source

# A new volume takes its owner from the folder that it covers.
RUN useradd --create-home --uid 1000 annotator && install --directory --owner annotator --group annotator /workspace
USER annotator
WORKDIR /workspace
CMD ["annotator", "--help"]
