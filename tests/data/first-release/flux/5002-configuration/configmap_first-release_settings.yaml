apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: first-release
data:
  greeting: first
