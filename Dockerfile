FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY client client
COPY server server
RUN python -m venv /opt/likewise \
    && /opt/likewise/bin/pip install --no-cache-dir ".[embeddings,mcp,postgresql]"
# Compiled for any processor with AVX2, so that the cache holds on another machine.
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
RUN /opt/likewise/bin/likewise compile

FROM python:3.11-slim
COPY --from=build /opt/likewise /opt/likewise
# LightGBM needs OpenMP.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN install -d -o 10001 -g 10001 /data /cache
ENV PATH=/opt/likewise/bin:$PATH \
    NUMBA_CPU_NAME=x86-64-v3 \
    NUMBA_CPU_FEATURES="" \
    HF_HOME=/cache \
    LIKEWISE_DATA=/data \
    LIKEWISE_HOST=0.0.0.0
USER 10001:10001
# Embedding models are fetched into /cache, since a server with --store has no data folder.
VOLUME /data /cache
EXPOSE 50051 8080
# Not /readyz: a replica without its database still answers reads, and could not start again.
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/readyz/reads', timeout=3)"]
ENTRYPOINT ["likewise"]
CMD ["serve"]
