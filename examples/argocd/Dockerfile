# From the top of the checkout: docker build -f examples/argocd/Dockerfile -t plimsoll-argocd .
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs ./
COPY crates crates
COPY src src
COPY templates templates
RUN cargo build --release --locked

FROM alpine:3
RUN apk add --no-cache ca-certificates git tzdata
COPY --from=build /src/target/release/plimsoll /usr/local/bin/plimsoll
COPY examples/argocd/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
ENV XDG_CACHE_HOME=/tmp/cache
USER 999
