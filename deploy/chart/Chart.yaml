apiVersion: v2
name: tabyard
description: Real Chrome browsers for AI agents, as gateways and nodes over PostgreSQL and a bucket.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
