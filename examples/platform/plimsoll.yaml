apiVersion: plimsoll/v1
kind: Project
name: platform
vars:
  domain: example.test
  cache: {size: 1Gi}
defaults:
  createNamespace: true
environments:
  staging: {}
  prod:
    vars:
      domain: example.com
      cache: {size: 4Gi, eviction: LRU}
releases:
  shop:
    package: ./shop
    namespace: shop
    values: [shop.yaml.j2]
  cache-operator:
    package: ./cache-operator/v2
    namespace: caches
