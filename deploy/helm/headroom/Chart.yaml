apiVersion: v2
name: headroom
description: A capacity manager for Kubernetes
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
