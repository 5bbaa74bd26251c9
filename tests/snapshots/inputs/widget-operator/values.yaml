replicaCount: 1
port: 8080
pullPolicy: IfNotPresent
image: {name: example.com/operator}
banner: ""
