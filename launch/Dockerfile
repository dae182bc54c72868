# The training image. From the root of a clone: docker build -f launch/Dockerfile -t IMAGE .
# For NVIDIA GPUs add: --build-arg TENSORFLOW='tensorflow[and-cuda]'
FROM python:3.11-slim-bookworm

# g++ compiles the CPU kernels when a container starts, for the processor that it finds.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 zoo \
 && install --directory --owner=zoo /runs

ARG TENSORFLOW=tensorflow
COPY . /source
RUN pip install --no-cache-dir /source "$TENSORFLOW"

# GKE, and so Vertex AI, mounts the GPU's driver here. Docker's own runtime reads the last variable.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Any user can write here, so `docker run --user` works.
ENV PYTHONUNBUFFERED=1 HOME=/tmp
USER 1000
WORKDIR /runs
# Linux drops a SIGTERM that process 1 does not handle, as while TensorFlow loads; hence tini.
ENTRYPOINT ["tini", "--", "python", "-m", "zoo.train"]
