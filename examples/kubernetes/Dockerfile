# Build it from the repository's root.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -o /ferry ./cmd/ferry

# The tool loads RDMA's and CUDA's libraries at run time, and so needs glibc's dynamic linker.
FROM gcr.io/distroless/base-debian12:nonroot
COPY --from=build /ferry /usr/local/bin/ferry
ENTRYPOINT ["/usr/local/bin/ferry"]
