# See docs/deployment.md. example-values.yaml is a whole deployment.

image:
  # Where you pushed the image. Required.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

# Onceword's settings file, as YAML. It becomes a ConfigMap, so name each secret by its file.
settings:
  database:
    url: { file: /run/onceword/database-url }
  broker:
    url: { file: /run/onceword/broker-url }
  keys:
    code: { file: /run/onceword/code-key }
    payload: { file: /run/onceword/payload-key }
    index: { file: /run/onceword/index-key }

# Variables for every pod, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# For each workload:
#   secrets  Secrets that you made. Their entries become the files in its /run/onceword.
#   reaches  The entries of networkPolicy.destinations that it may connect to.
# Each also takes serviceAccountName, podAnnotations, nodeSelector and tolerations.
api:
  secrets: [onceword-api]
  # Add providers for SES, whose webhooks are checked against a certificate that the api fetches.
  reaches: [dns, database, telemetry]
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 512Mi }
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70 }

relay:
  secrets: [onceword-relay]
  reaches: [dns, database, broker, telemetry]
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 64Mi }
    limits: { memory: 256Mi }
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 3, cpuPercent: 70 }

sender:
  secrets: [onceword-sender]
  reaches: [dns, database, broker, providers, telemetry]
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 512Mi }
  # By backlog. Needs KEDA, and a Prometheus that scrapes the relay.
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 6, messagesPerReplica: 500, prometheusUrl: "" }

# Runs before each install and upgrade.
migrate:
  secrets: [onceword-migrate]
  reaches: [dns, database]
  resources:
    requests: { cpu: 100m, memory: 64Mi }

# An idle pod to run the `onceword` command in. Scale it up when you need it.
operator:
  secrets: [onceword-operator]
  reaches: [dns, database, broker, providers]
  replicas: 0
  resources:
    requests: { cpu: 10m, memory: 64Mi }

# Must outlast the api's 25 s, and the longest providers.NAME.timeout by 10 s.
terminationGracePeriodSeconds: 40

# For the Prometheus operator.
podMonitor:
  enabled: false
  labels: {}

networkPolicy:
  enabled: true
  # Peers that may call the api. With none listed, all may.
  callers: []
  # Peers that may reach health and metrics. With none listed, no pod may.
  monitors:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # Egress rules. These limit ports alone: add `to` with your servers' addresses.
  destinations:
    dns:
      ports: [{ port: 53, protocol: UDP }, { port: 53 }]
    database:
      ports: [{ port: 5432 }, { port: 6432 }]
    broker:
      ports: [{ port: 5671 }, { port: 5672 }]
    providers:
      ports: [{ port: 443 }]
    telemetry:
      ports: [{ port: 4318 }]
