host: shop.example.test
# The spec of the Cache.
cache:
  size: 1Gi
