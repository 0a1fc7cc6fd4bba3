version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - funlen
    - gocognit
    - gocritic
    - intrange
    - lll
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 80
      statements: 50
    gocognit:
      min-complexity: 25
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers, first to last: config, ingest, classify, repro, triage, storage,
    # internal, cmd. A layer imports only those before it, lazyregexp and llvmtest.
    depguard:
      rules:
        config:
          files: ["${base-path}/config/**"]
          list-mode: lax
          allow: &shared
            - github.com/backend-triage/triagebot/internal/lazyregexp
            - github.com/backend-triage/triagebot/internal/llvmtest
          deny:
            - &ingest {pkg: github.com/backend-triage/triagebot/ingest, desc: it is a later layer}
            - &classify {pkg: github.com/backend-triage/triagebot/classify, desc: it is a later layer}
            - &repro {pkg: github.com/backend-triage/triagebot/repro, desc: it is a later layer}
            - &triage {pkg: github.com/backend-triage/triagebot/triage, desc: it is a later layer}
            - &storage {pkg: github.com/backend-triage/triagebot/storage, desc: it is a later layer}
            - &internal {pkg: github.com/backend-triage/triagebot/internal, desc: it is a later layer}
        ingest:
          files: ["${base-path}/ingest/**"]
          list-mode: lax
          allow: *shared
          deny: [*classify, *repro, *triage, *storage, *internal]
        classify:
          files: ["${base-path}/classify/**"]
          list-mode: lax
          allow: *shared
          deny: [*repro, *triage, *storage, *internal]
        repro:
          files: ["${base-path}/repro/**"]
          list-mode: lax
          allow: *shared
          deny: [*triage, *storage, *internal]
        triage:
          files: ["${base-path}/triage/**", "!$test"]
          list-mode: lax
          allow: *shared
          deny: [*storage, *internal]
        storage:
          files: ["${base-path}/storage/**"]
          list-mode: lax
          allow: *shared
          deny: [*internal]
        database:
          files: ["$all", "!${base-path}/storage/**", "!$test"]
          deny:
            - {pkg: go.etcd.io/bbolt, desc: storage owns every bucket and key}
        sandbox-init:
          files: ["${base-path}/repro/sandbox/internal/pid1/**", "!$test"]
          list-mode: strict
          # Anything more lets other libraries initialise first, on every launch.
          allow: [errors, io, slices, strconv, syscall, time, unsafe]
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A table of cases is long without being complex.
      - path: _test\.go
        linters: [funlen]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/backend-triage/triagebot]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
