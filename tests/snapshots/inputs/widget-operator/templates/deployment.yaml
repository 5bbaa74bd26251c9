apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {app: {{ .Chart.Name }}}}
  template:
    metadata: {labels: {app: {{ .Chart.Name }}}}
    spec:
      containers:
        - name: operator
          image: {{ .Values.image.name }}
          imagePullPolicy: {{ .Values.pullPolicy }}
          args: [{{ .Values.banner | quote }}]
          ports: [{containerPort: {{ .Values.port }}}]
