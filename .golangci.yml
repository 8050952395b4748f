version: "2"

run:
  build-tags: [long]
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        keys:
          files: ["**/keys/*.go", "!$test"]
          allow: [$gostd, github.com/go-jose, github.com/irsad/irsad/internal/textfile]
        issuer:
          files: ["**/issuer/*.go", "!$test"]
          allow: [$gostd, golang.org/x/crypto, github.com/irsad/irsad/keys]
        publisher:
          files: ["**/publisher/**", "!$test"]
          allow:
            - $gostd
            - github.com/aws
            - github.com/go-chi
            - github.com/irsad/irsad/internal/owner
            - github.com/irsad/irsad/internal/rewrite
            - github.com/irsad/irsad/issuer
            - github.com/irsad/irsad/keys
        # Within internal: cmd -> daemon -> fleet -> setup -> reconcile -> the parts.
        below-daemon:
          files: ["**/internal/**"]
          deny:
            - pkg: github.com/irsad/irsad/internal/daemon
        below-fleet:
          files: ["**/internal/**", "!**/internal/daemon/**"]
          deny:
            - pkg: github.com/irsad/irsad/internal/fleet
        below-setup:
          files: ["**/internal/**", "!**/internal/{daemon,fleet}/**"]
          deny:
            - pkg: github.com/irsad/irsad/internal/setup
        below-reconcile:
          files: ["**/internal/**", "!**/internal/{daemon,fleet,setup,reconcile}/**"]
          deny:
            - pkg: github.com/irsad/irsad/internal/reconcile
        # Rules that call nobody.
        pure:
          files: ["**/internal/{bounded,distro,keygen,ledger,owner,pki,policy,shell,textfile,token,trust,yamlfile}/**"]
          deny:
            - pkg: github.com/aws
            - pkg: k8s.io/client-go
            - pkg: github.com/irsad/irsad/internal/account
            - pkg: github.com/irsad/irsad/internal/cluster
            - pkg: github.com/irsad/irsad/internal/config
            - pkg: github.com/irsad/irsad/internal/store
        # Flags and printing need no client.
        cmd:
          files: ["**/cmd/**", "!$test"]
          deny:
            - pkg: github.com/aws
            - pkg: k8s.io/client-go
            - pkg: net/http
        # The lab judges irsad, so it shares no code with it.
        e2e:
          files: ["**/e2e/**"]
          deny:
            - pkg: github.com/irsad/irsad/internal
            - pkg: github.com/irsad/irsad/issuer
            - pkg: github.com/irsad/irsad/keys
            - pkg: github.com/irsad/irsad/publisher
    gosec:
      # Reading the files and running the programs that the user names is the job.
      excludes: [G204, G304, G703]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # The lab's stand-ins echo XML to an SDK, and to no browser.
      - {path: e2e/, linters: [gosec], text: G705}
      # The ledger's JSON library has a tag option that staticcheck does not know.
      - {path: internal/ledger/, linters: [staticcheck], text: "unknown `embed` tag option"}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/irsad/irsad]
