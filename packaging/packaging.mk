# Ways to ship minikcm. The root Makefile includes this file, so paths start at the top of the checkout.

PREFIX ?= /usr/local
DIST ?= dist
ARCHES ?= amd64 arm64
IMAGE ?= localhost/minikcm:local

host_arch = $(shell go env GOHOSTARCH)
# The binary is the one place that knows its version.
release = $(or $(VERSION),$(shell go run -trimpath ./cmd/minikcm version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+[-+.0-9A-Za-z]*' | head -n 1))
# The recipe's shell runs this, since $(shell) would not see a KUBERNETES from make's command line.
lab_programs = $$(go -C test run ./setup -hosts)

.PHONY: install image dist release-check systemd kubeadm kwokctl always

# Under sudo, go is often off PATH. What `make build` left is installed then.
install: $(if $(shell command -v go),build) ## Install the binaries, the units and the environment file (PREFIX, DESTDIR)
	DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/install

$(DIST)/linux-%/minikcm: always
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go build -trimpath -ldflags='-s -w' -o $@ ./cmd/minikcm
	CGO_ENABLED=0 GOOS=linux GOARCH=$* go -C cmd/minikcm-typecheck build -trimpath -ldflags='-s -w' -o '$(abspath $@)-typecheck' .

image: $(ARCHES:%=$(DIST)/linux-%/minikcm) ## Write an OCI image archive to dist/, with no container engine (IMAGE="NAME:TAG ...", ARCHES)
	go -C packaging/image run . -name '$(IMAGE)' -o '$(abspath $(DIST))/minikcm-image.tar' \
		-zoneinfo "$$(go env GOROOT)/lib/time/zoneinfo.zip" $(abspath $^)

dist: image ## Write static archives, Debian packages, the image and their checksums to dist/ (IMAGE, ARCHES)
	packaging/dist '$(DIST)' '$(release)' $(ARCHES)

release-check: programs ## Make the release twice, and run a rollout with each of its forms (needs qemu-user)
	go -C test/release test -v -count=1 -timeout 60m $(only) $(ARGS)

kwokctl: build programs ## Have the real kwokctl start minikcm, in a network of its own (needs root)
	packaging/hosts/kwokctl "$$(go -C test run ./setup)" "$$(go -C test run ./setup -kwok)" bin/minikcm

systemd: ## Try the Debian package and its units under a real systemd (needs root)
	$(MAKE) dist ARCHES=$(host_arch) DIST=$(DIST)/systemd VERSION=0.0.0
	packaging/hosts/systemd "$(lab_programs)" $(DIST)/systemd/minikcm_0.0.0_$(host_arch).deb

kubeadm: ## Try the image and the manifests in a real two-node kubeadm cluster (needs root)
	$(MAKE) image ARCHES=$(host_arch) DIST=$(DIST)/kubeadm IMAGE=localhost/minikcm:local
	go -C test build -o '$(abspath $(DIST))/kubeadm/recorder' ./podrecord/recorder
	LOGS='$(or $(LOGS),$(DIST)/kubeadm/logs)' \
		packaging/hosts/kubeadm "$(lab_programs)" $(DIST)/kubeadm/minikcm-image.tar manifests $(DIST)/kubeadm/recorder
