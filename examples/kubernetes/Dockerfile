# Build it from the repository's root.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ENV CGO_ENABLED=0
RUN go build -o /ferry ./cmd/ferry && scripts/notices ./cmd/ferry >THIRD_PARTY_NOTICES.txt

# The tool loads RDMA's and CUDA's libraries at run time, and so needs glibc's dynamic linker.
FROM gcr.io/distroless/base-debian12:nonroot
COPY --from=build /ferry /usr/local/bin/ferry
COPY --from=build /src/LICENSE /src/THIRD_PARTY_NOTICES.txt /usr/share/doc/ferry/
ENTRYPOINT ["/usr/local/bin/ferry"]
