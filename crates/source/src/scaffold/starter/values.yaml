# yaml-language-server: $schema=values.schema.json

image:
  repository: nginx
  tag: "1.29"

# Leave it unset when an autoscaler manages the replicas.
replicas: 1

# The port that the container listens on.
port: 80

# Environment variables, as NAME: value.
env: {}

# As in a Pod. Unset, it is left out.
resources:
