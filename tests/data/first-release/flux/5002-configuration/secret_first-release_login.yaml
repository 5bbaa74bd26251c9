apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: first-release
stringData:
  password: first-password
