# The image of `make dist`, for those who would rather build it with an engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.release=$VERSION" -o /irsad ./cmd/irsad

# The binary brings its own root certificates.
FROM scratch
COPY --from=build /src/LICENSE /irsad /
USER 65532:65532
ENTRYPOINT ["/irsad"]
CMD ["run"]
