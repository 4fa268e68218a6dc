name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # .ci/run takes its servers and the guest's kernel from Debian. The tests make namespaces, mount file systems,
    # lock memory and become other users. Qemu emulates, so it needs no KVM.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --ulimit memlock=-1
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Let git read the runner's checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Lift Ubuntu's limits on user namespaces and on process_vm_readv
        run: |
          echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          echo 0 >/proc/sys/kernel/yama/ptrace_scope
      - run: .ci/run
