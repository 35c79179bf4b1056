image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: a Secret whose keys become variables. It holds TABYARD_DATABASE_URL, TABYARD_MASTER_KEY,
# TABYARD_CLUSTER_SECRET, TABYARD_API_KEY and TABYARD_METRICS_TOKEN, and any AWS_ keys.
existingSecret: ""
# Required: s3://BUCKET/PREFIX.
blobUrl: ""
# More variables for gateways and nodes alike, such as TABYARD_PUBLIC_URL or AWS_REGION. No secrets.
env:
  TABYARD_LOG_JSON: true
# Whether pods' first addresses are IPv6.
ipv6: false

serviceAccount:
  # For a cloud's workload identity, in place of AWS_ keys.
  annotations: {}

gateway:
  replicas: 2
  # A small container beside each gateway takes a dead machine's gateway out of the Service within seconds.
  # It alone holds a token, which may list this namespace's pods and change their status.
  watchPeers: true
  terminationGracePeriodSeconds: 60
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
  maxUnavailable: 1
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

node:
  # Ignored with autoscaling.
  replicas: 2
  # Browsers that one pod may hold. Size its resources to match.
  slots: 10
  # A stopping node hibernates its sessions, four at a time. Those left when this runs out are lost.
  terminationGracePeriodSeconds: 300
  resources:
    requests: { cpu: 2, memory: 6Gi }
    limits: { memory: 6Gi }
  # Room for browsers' folders and downloads.
  scratchSize: 20Gi
  # A runtime's default AppArmor profile forbids the mounts that confine a browser. Where hosts enforce
  # AppArmor, give { type: Unconfined }. On Ubuntu 24.04 and later that is not enough: load
  # deploy/apparmor.profile on each host, and give { type: Localhost, localhostProfile: tabyard }.
  appArmorProfile: {}
  maxUnavailable: 1
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

tls:
  # A Secret with tls.crt, tls.key and ca.crt. With it, gateways reach nodes over TLS. Any certificate
  # from that authority is accepted, so use it for nothing else.
  existingSecret: ""

seccomp:
  # Where you put seccomp.json, under the kubelet's seccomp folder. If empty, a DaemonSet installs it.
  localhostProfile: ""
  # That DaemonSet writes to the host as root. By default, it runs in the release's namespace.
  installerNamespace: ""
  kubeletDir: /var/lib/kubelet

service:
  type: ClusterIP
  port: 7420
  annotations: {}

ingress:
  # With a host, an Ingress is made.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  # Only gateways may reach nodes.
  enabled: true
  # Peers that may also reach nodes, for /metrics.
  monitoring: []
  # Peers that may reach gateways. If empty, any.
  clients: []
  # Egress rules for the database, the bucket and whatever else is private. If there are any, nodes reach
  # only those, DNS and public addresses.
  privateEgress: []

podMonitor:
  # For the Prometheus operator. It shows the Secret's TABYARD_METRICS_TOKEN.
  enabled: false
  labels: {}

autoscaling:
  # The custom metrics API must serve tabyard_slots_used for pods.
  enabled: false
  minReplicas: 2
  maxReplicas: 20
  targetSlotPercent: 70
  # Removing a node hibernates its sessions and cuts their connections, so it is done slowly.
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
