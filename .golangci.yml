version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - intrange
    - misspell
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: k8s.io/kubernetes, desc: minikcm shares no code with upstream}
        # The layers, from the bottom up. Each may import only those that it lists, as docs/architecture.md describes.
        base:
          files: ["${base-path}/internal/base/**", "${base-path}/loop/meta/**", "!$test"]
          list-mode: lax
          deny: &upwards [{pkg: github.com/minikcm/minikcm, desc: imports point down the layers}]
        kube:
          files: ["${base-path}/internal/kube/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [&base github.com/minikcm/minikcm/internal/base, &meta github.com/minikcm/minikcm/loop/meta]
        runtime:
          files: ["${base-path}/internal/runtime/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, &kube github.com/minikcm/minikcm/internal/kube, &runtime github.com/minikcm/minikcm/internal/runtime]
        memserver:
          files: ["${base-path}/internal/memserver/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta]
        leaderelection:
          files: ["${base-path}/leaderelection/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube]
        loop:
          files: ["${base-path}/loop/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube, *runtime]
        kinds:
          files: ["${base-path}/loop/kinds/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, &loop github.com/minikcm/minikcm/loop$, &kinds github.com/minikcm/minikcm/loop/kinds]
        supervisor:
          files: ["${base-path}/internal/supervisor/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube, *runtime, &leaderelection github.com/minikcm/minikcm/leaderelection, *loop, *kinds]
        looptest:
          files: ["${base-path}/loop/looptest/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube, *runtime, &memserver github.com/minikcm/minikcm/internal/memserver, *loop, *kinds]
        controllers:
          files: ["${base-path}/controllers/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *loop, *kinds, &controllers github.com/minikcm/minikcm/controllers]
        serving:
          files: ["${base-path}/internal/serving/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube]
        options:
          files: ["${base-path}/options/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *leaderelection, *loop, &supervisor github.com/minikcm/minikcm/internal/supervisor, *controllers, &serving github.com/minikcm/minikcm/internal/serving]
        simulation:
          files: ["${base-path}/internal/simulation/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube, *runtime, *loop, *kinds, *supervisor, *controllers, &simulation github.com/minikcm/minikcm/internal/simulation]
        inspect:
          files: ["${base-path}/internal/inspect/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *kube, *runtime, *loop, *kinds, *controllers, *simulation, *memserver, *leaderelection, github.com/minikcm/minikcm/internal/inspect]
        daemon:
          files: ["${base-path}/internal/daemon/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *supervisor, *serving, &options github.com/minikcm/minikcm/options]
        cloud:
          files: ["${base-path}/cloud/internal/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [*base, *meta, *loop, *kinds, github.com/minikcm/minikcm/loop/looptest, github.com/minikcm/minikcm/cloud/internal/provider]
        binary:
          files: ["!$test", "!**/test/**", "!**/packaging/**", "!**/examples/**", "!${base-path}/cloud/**", "!**/cmd/minikcm-typecheck/**"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: &heavy it costs megabytes of binary or memory}
            - {pkg: k8s.io/client-go/informers, desc: *heavy}
            - {pkg: k8s.io/client-go/discovery, desc: *heavy}
            - {pkg: k8s.io/client-go/dynamic, desc: *heavy}
            - {pkg: k8s.io/client-go/restmapper, desc: *heavy}
            - {pkg: k8s.io/client-go/scale, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/leaderelection, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/record, desc: *heavy}
            - {pkg: k8s.io/apiserver, desc: *heavy}
            - {pkg: sigs.k8s.io/controller-runtime, desc: *heavy}
            - {pkg: text/template, desc: &reflective it defeats the linker's removal of dead code}
            - {pkg: html/template, desc: *reflective}
    revive:
      rules:
        - name: bool-literal-in-expr
        - name: error-naming
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: file-length-limit
          arguments: [{max: 350}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Endpoints are deprecated, and a controller manager still has to keep them.
      - {linters: [staticcheck], text: 'SA1019: .*Endpoint'}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
