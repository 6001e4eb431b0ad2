apiVersion: 1
providers:
  - name: isoup
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
