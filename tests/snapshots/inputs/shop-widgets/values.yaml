size: 3
pull: Always
highAvailability: false
operator:
  enabled: true
  port: 9090
