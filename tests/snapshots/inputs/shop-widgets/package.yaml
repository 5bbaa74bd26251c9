apiVersion: plimsoll/v1
name: shop-widgets
version: 1.0.0
dependencies:
  - name: widget-operator
    repository: file://../widget-operator
    version: ^1.2
    alias: operator
    condition: operator.enabled
    values: templates/_operator.yaml.j2
