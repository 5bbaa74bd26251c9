# The project before the upgrade: version 1 of the operator, whose CRD has no `eviction`.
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
releases:
  shop:
    package: ./shop
    namespace: shop
    values: [shop.yaml.j2]
  cache-operator:
    package: ./cache-operator/v1
    namespace: caches
