VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

# Debian and Ubuntu package names. OLD and NEW stand for two LLVM releases, which
# scripts/install-packages picks from those that the distribution has. On Ubuntu it installs
# Google Chrome instead of chromium.
DEMO_PACKAGES := bubblewrap llvm-OLD clang-OLD llvm-NEW clang-NEW lld-NEW qemu-user \
	gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross
TEST_PACKAGES := $(DEMO_PACKAGES) llvm-OLD-tools llvm-NEW-tools g++ \
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross lld-OLD wasi-libc nodejs \
	libclang-rt-OLD-dev-wasm32 libclang-rt-NEW-dev-wasm32 openssh-server pocl-opencl-icd ocl-icd-libopencl1 \
	libclang-rt-NEW-dev chromium dovecot-imapd public-inbox git cmake ninja-build ccache xz-utils

# For each package. Go's default of 10m is too short for a slow or busy machine.
TEST_TIMEOUT ?= 30m

LINTER_VERSION := v2.16.0
LINTER := bin/golangci-lint-$(LINTER_VERSION)/golangci-lint

ARCHITECTURES ?= amd64 arm64 ppc64le riscv64 s390x

AMDGPU := cmd/triagebot-amdgpu

.PHONY: build amdgpu dist demo demo-packages test test-amdgpu test-packages lint clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/triagebot ./cmd/triagebot

# The AMDGPU simulator is optional, and a module of its own.
amdgpu:
	CGO_ENABLED=0 go build -C $(AMDGPU) -trimpath -ldflags '-s -w' -o '$(CURDIR)/bin/'

dist:
	scripts/dist $(VERSION) $(ARCHITECTURES)

demo: demo-packages build
	bin/triagebot triage examples/

demo-packages:
	@scripts/install-packages $(DEMO_PACKAGES)

test: test-packages
	go test -timeout $(TEST_TIMEOUT) ./...

test-amdgpu: test-packages
	go test -C $(AMDGPU) -timeout $(TEST_TIMEOUT) ./...

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

lint: $(LINTER)
	$(LINTER) run --allow-parallel-runners ./...
	cd $(AMDGPU) && '$(CURDIR)/$(LINTER)' run --allow-parallel-runners ./...

$(LINTER):
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

clean:
	rm -rf bin dist
