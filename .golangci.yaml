version: "2"

run:
  build-tags: [cuda, emulators, rdma]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # Doc comments on the public API. scripts/api-check demands those of fields.
    revive:
      rules:
        - name: exported
          arguments: [check-private-receivers, check-public-interface, disable-stuttering-check]
        - name: package-comments
    depguard:
      rules:
        # Raw memory and system calls stay in the few packages whose job they are.
        low-level:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/sys/**"
            - "!**/internal/testkit/**"
            - "!**/internal/memcopy/**"
            - "!**/internal/verbs/**"
            - "!**/internal/cu/**"
            - "!**/internal/transport/shm/**"
            - "!**/storage/file/**"
            - "!**/internal/folder*/**"
            - "!**/internal/*bench*/**"
            - "!**/bench/**"
            - "!**/cmd/libferry/**"
          deny:
            - pkg: unsafe
              desc: put raw memory access in internal/sys
            - pkg: golang.org/x/sys/unix
              desc: put system calls in internal/sys
  exclusions:
    rules:
      - linters: [revive]
        path: (^|/)(bench|cmd|examples|internal)/|_test\.go$
      # Of private types, only the receiver gives its methods to exported ones.
      - linters: [revive]
        text: exported method [a-z]
        path-except: ^receive\.go$
      - linters: [errcheck]
        text: 'Error return value of `.*(Close|Fprint(f|ln)?)` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
