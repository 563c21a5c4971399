# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/deploy/constraints.txt /tmp/source \
    && rm -r /tmp/source \
    && useradd --create-home --uid 10001 afterword

# The home folder holds the embedding model, the index caches and the key that signs checkpoints.
USER afterword
WORKDIR /home/afterword
EXPOSE 8765
CMD ["afterword", "serve", "--host", "0.0.0.0"]
