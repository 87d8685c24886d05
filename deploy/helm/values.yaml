# See docs/deployment.md. example-values.yaml is a whole deployment.

image:
  # Where you pushed the image. Required.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

# Onceword's settings file, as YAML. It becomes a ConfigMap, so name each secret by its file.
# More applications go under settings.apps.NAME; see docs/applications.md.
# With signup.allow_anonymous, also set api.trusted_proxies to the addresses of your ingress's pods.
settings:
  database:
    # The server needs TLS and a trusted certificate, unless this URL sets sslrootcert or sslmode.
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
# Each also takes serviceAccountName, podAnnotations, nodeSelector, tolerations, volumes and volumeMounts.
api:
  secrets: [onceword-api]
  reaches: [dns, database, sesWebhooks, challenge, telemetry]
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
  reaches: [dns, database, broker, providers, sesCredentials, eventWebhooks, telemetry]
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 512Mi }
  # By backlog. Needs KEDA, and a Prometheus that scrapes the relay.
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 6, messagesPerReplica: 500, prometheusUrl: "" }

# The web console for support staff and editors. Who may sign in is set under settings.console.
console:
  enabled: false
  secrets: [onceword-console]
  # The providers are for editors' test mails.
  reaches: [dns, database, providers, sesCredentials, signIn, telemetry]
  replicas: 1
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  # For the host of settings.console.url. Without tlsSecret, TLS is left to the ingress controller.
  ingress: { enabled: false, className: "", annotations: {}, tlsSecret: "" }

# Runs before each install and upgrade.
migrate:
  secrets: [onceword-migrate]
  reaches: [dns, database]
  resources:
    requests: { cpu: 100m, memory: 64Mi }

# An idle pod to run the `onceword` command in. Scale it up when you need it.
operator:
  secrets: [onceword-operator]
  reaches: [dns, database, broker, providers, sesCredentials]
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
  # Peers that may reach the console, such as your ingress's pods. With none listed, all may.
  consoleCallers: []
  # Peers that may reach health and metrics. With none listed, no pod may.
  monitors:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # Egress rules. Most limit ports alone: add `to` with your servers' addresses.
  destinations:
    dns:
      # OpenShift's DNS pods listen on 5353.
      ports: [{ port: 53, protocol: UDP }, { port: 53 }, { port: 5353, protocol: UDP }, { port: 5353 }]
    database:
      # PostgreSQL, PgBouncer, Supabase's pooler, and DigitalOcean's server and pooler. The chart cannot
      # read the URL in your Secret, so list any other port here, and likewise for the broker.
      ports: [{ port: 5432 }, { port: 6432 }, { port: 6543 }, { port: 25060 }, { port: 25061 }]
    broker:
      ports: [{ port: 5671 }, { port: 5672 }]
    # The port of each provider's `url` and `proxy` is added; list that of a proxy whose URL is in a Secret.
    # SES with IRSA also reaches AWS STS by this rule.
    providers:
      ports: [{ port: 443 }]
    # The port of each OTEL_EXPORTER_OTLP_*ENDPOINT in `env` is added, such as 443 for a hosted collector.
    telemetry:
      ports: [{ port: 4317 }, { port: 4318 }]
    # Applies only if an SES provider has no access_key_id.
    sesCredentials:
      to:
        # The EKS Pod Identity agent.
        - ipBlock: { cidr: 169.254.170.23/32 }
        - ipBlock: { cidr: "fd00:ec2::23/128" }
        # Instance metadata, for the node's role.
        - ipBlock: { cidr: 169.254.169.254/32 }
        - ipBlock: { cidr: "fd00:ec2::254/128" }
      ports: [{ port: 80 }]
    # Applies only if an SES provider has a topic_arn. The api fetches SNS's signing certificate.
    sesWebhooks:
      ports: [{ port: 443 }]
    # Applies only if an application has a signup.challenge. The port of its `url` is added.
    challenge:
      ports: [{ port: 443 }]
    # Applies only if an application has an events.webhook_url. Its port is added.
    eventWebhooks:
      ports: [{ port: 443 }]
    # Applies only with console.oidc. The port of its `issuer` is added.
    signIn:
      ports: [{ port: 443 }]
