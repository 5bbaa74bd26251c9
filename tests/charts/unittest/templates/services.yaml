{{- range .Values.ports }}
---
apiVersion: v1
kind: Service
metadata: {name: port-{{ . }}}
spec:
  ports: [{port: {{ . }}}]
{{- end }}
