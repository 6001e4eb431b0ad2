# Build from the repository's root: docker build -f deploy/Dockerfile -t isoup:0.1.0 .
FROM python:3.11-slim-bookworm AS base
# numba's cache is keyed by the CPU, so name one that every node has. x86-64-v3 adds AVX2.
ARG CPU=generic
ENV PATH=/opt/isoup/bin:$PATH \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/tmp/kernels \
    OPENBLAS_NUM_THREADS=1

FROM base AS build
ARG LEARNERS="isoup isoup-mt"
ARG EXTRAS="registry,aws,parquet"
COPY . /src
RUN python -m venv /opt/isoup && pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]"
WORKDIR /tmp
RUN isoup generate sample.arff --rows 3000 \
    && for learner in $LEARNERS; do isoup evaluate sample.arff --learner "$learner" || exit 1; done \
    && chmod -R a+rX kernels

FROM base
COPY --from=build /opt/isoup /opt/isoup
COPY --from=build /tmp/kernels /opt/kernels
USER 10001:10001
WORKDIR /tmp
# numba uses only a cache that it can write to, and the root file system may be read-only.
ENTRYPOINT ["/bin/sh", "-c", "cp -R /opt/kernels /tmp/ && exec isoup \"$@\"", "isoup"]
CMD ["--help"]
