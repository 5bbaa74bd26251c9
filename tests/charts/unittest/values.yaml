replicas: 1
mode: plain
ports: [80, 443]
labels: {}
db: {enabled: true}
