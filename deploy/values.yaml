image:
  # Built from the Dockerfile beside this file.
  repository: temporal-jobset
  # The chart's appVersion if empty.
  tag: ''
  pullSecrets: []

temporal:
  address: temporal-frontend.temporal:7233
  namespace: default
  # One for each cluster.
  taskQueue: jobset
  # Each Secret must exist already, in the release's namespace. Naming any turns TLS on.
  apiKey:
    secret: ''
    key: api-key
  tls:
    enabled: false
    # If the server's certificate has another name than the address.
    serverName: ''
    ca:
      secret: ''
      key: ca.crt
    # For mutual TLS: a Secret of the type kubernetes.io/tls.
    clientSecret: ''

# The workers serve these, and have rights to workloads nowhere else. They must exist. Empty stands for all.
namespaces: []

# Whoever can reach Temporal may run, read and delete JobSets in these, under any of their service accounts. They must
# exist. One that is taken off the list is closed again.
openNamespaces: []

# Encrypts all payloads. Every client then needs the same codec and key.
codec:
  # A Secret of the release's namespace, with 32 bytes in Base64 under `key`. It becomes the variable PAYLOAD_KEY.
  secret: ''
  key: key
  # A module in the image, in place of examples/codec.js.
  module: ''

# The webhooks that JobSets may name in their option `notify`, such as `team: { secret: slack, key: url }`. Each Secret
# is of the release's namespace, and holds the URL.
notify: {}

# The defaults of options, such as `restart-backoff: 10s`.
defaults: {}

# Further settings as variables, such as `{ name: JOBSET_KUBE_RATE, value: '1000' }`.
env: []

replicas: 2
# Give the workers a higher priority than the JobSets, which could otherwise preempt them.
priorityClassName: ''
resources:
  requests: { cpu: 500m, memory: 1Gi }
  limits: { memory: 2Gi }
nodeSelector: {}
tolerations: []

# Each is made only where the cluster has the Prometheus Operator's resource for it.
monitoring:
  podMonitor: true
  alerts: true
  # Those by which your Prometheus selects them.
  labels: {}
