apiVersion: 1
providers:
  - {name: Likewise, type: file, options: {path: /var/lib/dashboards}}
