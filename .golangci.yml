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
        runtime:
          files: ["**/internal/runtime/**", "**/internal/kube/**"]
          deny:
            - {pkg: github.com/minikcm/minikcm/loop$, desc: the runtime lies below package loop}
        binary:
          files: ["!$test", "!**/test/**", "!**/packaging/**", "!**/examples/**"]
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
