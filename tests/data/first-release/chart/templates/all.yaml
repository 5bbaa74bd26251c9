apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-rollback"}
data:
  greeting: {{ .Values.greeting }}
---
apiVersion: v1
kind: Secret
metadata:
  name: login
stringData:
  password: {{ .Values.password }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: {{ .Values.greeting }}
---
apiVersion: first-release.example.com/v1
kind: Shelf
metadata:
  name: top
spec:
  size: {{ .Values.size }}
  login: shop:{{ .Values.password }}
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: extra
{{- end }}
