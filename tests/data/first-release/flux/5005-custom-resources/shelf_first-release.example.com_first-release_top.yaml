apiVersion: first-release.example.com/v1
kind: Shelf
metadata:
  name: top
  namespace: first-release
spec:
  size: 1
  login: shop:first-password
