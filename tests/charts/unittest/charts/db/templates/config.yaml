apiVersion: v1
kind: ConfigMap
metadata: {name: db}
data: {size: {{ .Values.size }}, zone: {{ .Values.global.zone | default "none" }}}
