# The repository needs the variable REGISTRY, such as registry.example.com/irsad-project,
# and the secrets REGISTRY_USER and REGISTRY_PASSWORD. docs/tasks/release.md says what is published, and how to verify it.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  # The tests fetch many programs, so they run where there is no right to publish or sign.
  test:
    runs-on: ubuntu-22.04
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      # The runner's conda installs the lab.
      - run: bash .ci/run
      - run: make test-long

  publish:
    needs: test
    runs-on: ubuntu-22.04
    # Give this environment a required reviewer, so that a person looks before anything is public.
    environment: release
    permissions:
      contents: write
      id-token: write # Signatures are bound to this workflow's identity, and so need no key.
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: sigstore/cosign-installer@v3
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Sign the checksums of the binaries and packages
        run: cosign sign-blob --yes --bundle dist/SHA256SUMS.bundle dist/SHA256SUMS
      - name: Sign in to the registry
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        # skopeo, Helm and cosign all read Docker's credentials.
        run: printf %s "$REGISTRY_PASSWORD" | docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin
      - name: Push and sign the image
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo copy --all --preserve-digests --digestfile image.digest \
            "oci-archive:dist/irsad_${version}_image.oci.tar" "docker://$REGISTRY/irsad:$version"
          cosign sign --yes "$REGISTRY/irsad@$(cat image.digest)"
      - name: Push and sign the chart
        shell: bash
        run: |
          helm push "dist/irsad-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts" 2>&1 | tee pushed.txt
          cosign sign --yes "$REGISTRY/charts/irsad@$(sed -n 's/^Digest: //p' pushed.txt)"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
