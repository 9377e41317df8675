# The compiler runs on the builder's platform and cross-compiles for the target's.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# The image pins its own toolchain; go.mod may ask for a later patch release.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /pipeline ./cmd/pipeline

# CA certificates, time zones and /tmp, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /pipeline /pipeline
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/pipeline"]
CMD ["--help"]
