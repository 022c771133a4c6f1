# The official PostgreSQL image with gpucount. docs/install.md shows how to build and run it.
ARG PG_MAJOR=18

FROM nvidia/cuda:13.0.0-devel-ubuntu22.04 AS cuda

FROM postgres:${PG_MAJOR}-bookworm AS build
ARG CUDA_ARCH=release
COPY --from=cuda /usr/local/cuda-13.0 /usr/local/cuda
# The headers must have the server's version. The other packages stay in this stage, and their versions come and go.
# hadolint ignore=DL3008
RUN apt-get update \
	&& apt-get install -y --no-install-recommends g++ make "postgresql-server-dev-$PG_MAJOR=$PG_VERSION" \
	&& rm -rf /var/lib/apt/lists/*
WORKDIR /gpucount
COPY Makefile gpucount.control ./
COPY cuda cuda
COPY sql sql
COPY src src
COPY test/engine/build.mk test/engine/
COPY test/fuzz/build.mk test/fuzz/
COPY test/neighbor/build.mk test/neighbor/
RUN make -j"$(nproc)" install CUDA_ARCH="$CUDA_ARCH" DESTDIR=/installed

FROM postgres:${PG_MAJOR}-bookworm
COPY --from=build /installed /
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["postgres", "-c", "shared_preload_libraries=gpucount"]
