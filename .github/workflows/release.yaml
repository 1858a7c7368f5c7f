# Publishes the image and the chart when a tag such as v0.1.0 is pushed.
# It needs the variable REGISTRY, as HOST/PATH, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  publish:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Check that the tag is the chart's version
        run: |
          grep -qx "version: ${GITHUB_REF_NAME#v}" deploy/helm/headroom/Chart.yaml
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" deploy/helm/headroom/Chart.yaml

      - name: Sign in to the registry
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          host="${REGISTRY:?set the variable REGISTRY}"
          printenv REGISTRY_PASSWORD | docker login "${host%%/*}" --username "$REGISTRY_USER" --password-stdin
          printenv REGISTRY_PASSWORD | helm registry login "${host%%/*}" --username "$REGISTRY_USER" --password-stdin

      - name: Publish the image
        run: docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/headroom:${GITHUB_REF_NAME#v}" --push .

      - name: Publish the chart, which names that image
        run: |
          sed -i "s|^  repository: headroom$|  repository: $REGISTRY/headroom|" deploy/helm/headroom/values.yaml
          helm package deploy/helm/headroom
          helm push "headroom-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
