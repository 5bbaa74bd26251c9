replicas: 2
mode: file
