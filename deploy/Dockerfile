# From the repository's root:
#   docker build -f deploy/Dockerfile -t trident .
#   docker build -f deploy/Dockerfile -t trident:cpu --build-arg BASE=debian:stable-slim .

# CUDA's runtime image has NVRTC and cuBLASLt. The driver comes from the node.
ARG BASE=nvidia/cuda:13.0.0-runtime-ubuntu24.04

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /trident ./cmd/trident

FROM ${BASE}
COPY --from=build /trident /usr/local/bin/trident
USER 65532:65532
ENV XDG_CACHE_HOME=/tmp/cache
EXPOSE 8080
ENTRYPOINT ["trident"]
CMD ["serve", "/mnt/models", "--listen=:8080"]
