image:
  repository: registry.example.com/onceword

settings:
  identity:
    sender_domains: [example.com]
    link_origins: [https://app.example.com]
  mail:
    from: Example <no-reply@example.com>
  brand:
    name: Example
  reset:
    link_url: https://app.example.com/reset
  database:
    pool_size: 6
  api:
    cors_origins: [https://app.example.com]
    # Your ingress's pods.
    trusted_proxies: [10.0.0.0/8]
  providers:
    main:
      kind: resend
      api_key: { file: /run/onceword/provider-key }
      webhook_secret: { file: /run/onceword/webhook-secret }
      max_per_second: 10

env:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.monitoring:4318

api:
  autoscaling: { enabled: true }
relay:
  autoscaling: { enabled: true }
sender:
  autoscaling: { enabled: true, prometheusUrl: "http://prometheus.monitoring:9090" }

podMonitor:
  enabled: true
