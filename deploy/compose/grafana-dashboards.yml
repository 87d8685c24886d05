apiVersion: 1
providers:
  - name: Onceword
    type: file
    options:
      path: /etc/grafana/dashboards
