{{- if .Capabilities.APIVersions.Has "example.com/v1/Cache" }}
apiVersion: example.com/v1
kind: Cache
metadata:
  name: {{ .Release.Name }}
spec:
  eviction: {{ .Values.eviction }}
{{- end }}
