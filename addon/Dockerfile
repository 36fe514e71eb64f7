FROM python:3.15-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends espeak-ng \
    && rm -rf /var/lib/apt/lists/*

# The Supervisor builds from this directory alone. `pip wheel --no-deps --wheel-dir addon .` puts the wheel here.
COPY recognizer-*.whl /wheels/
RUN pip install --no-cache-dir --only-binary :all: "$(ls /wheels/recognizer-*.whl | sort -V | tail -n 1)[web,home]"

COPY run.py /run.py
ENV NUMBA_CACHE_DIR=/data/kernels PYTHONUNBUFFERED=1
CMD ["python", "/run.py"]
