{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig "data" "password" (printf "%s-password" "first" | b64enc) $old }}
