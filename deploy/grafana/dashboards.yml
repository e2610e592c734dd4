apiVersion: 1
providers:
  - name: nextclick
    options:
      path: /etc/grafana/dashboards
