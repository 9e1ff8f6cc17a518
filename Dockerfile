FROM golang:1.26-bookworm AS build
# The base image's patch release may be older than go.mod asks for.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=1 go build -trimpath \
    -ldflags "-s -w -X github.com/jaguchi/jaguchi/internal/cli.version=${VERSION}" \
    -o /out/jaguchi ./cmd/jaguchi

# DuckDB needs glibc and libstdc++, and this image has both.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/jaguchi /usr/local/bin/
COPY LICENSE /usr/share/doc/jaguchi/
# Every command finds jaguchi.yaml here with no -c.
WORKDIR /etc/jaguchi
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["jaguchi"]
CMD ["worker", "--listen", ":8080"]
