{{- define "shop.name" -}}
{{- if eq .Values.mode "broken" }}{{ fail "the mode is broken (really)" }}{{ end -}}
{{- if eq .Values.mode "worse" }}{{ fail "\nVALIDATION:\n  one\n  two" }}{{ end -}}
{{ .Release.Name }}-shop
{{- end -}}
