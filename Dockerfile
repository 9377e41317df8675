# Any image with Go, a shell and CA certificates will do.
ARG BUILD_IMAGE=docker.io/library/golang:1.26

# The compiler runs on the builder's platform and cross-compiles for the target's.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
# The image pins its own toolchain; go.mod may ask for a later patch release.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /out/pipeline ./cmd/pipeline \
 && mkdir -p /out/etc/ssl/certs && cp /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ \
 && mkdir -m 1777 /out/tmp

# The time zones are compiled into the binary.
FROM scratch
COPY --from=build /out/ /
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/pipeline"]
CMD ["--help"]
