apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  colour: {{ .Values.colour | quote }}
  upgrade: {{ .Release.IsUpgrade | quote }}
  monitored: {{ .Capabilities.APIVersions.Has "monitoring.example.com/v1" | quote }}
  minor: {{ .Capabilities.KubeVersion.Minor | quote }}
