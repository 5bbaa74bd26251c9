apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "shop.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict "app.kubernetes.io/version" .Chart.AppVersion) .Values.labels | toJson }}
  annotations: {}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: web
          image: shop:{{ .Chart.Version }}
          args: [--fast, --fast, --{{ .Values.mode }}]
          env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
