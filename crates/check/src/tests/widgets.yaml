# A CRD that uses every keyword, for the tests of this module.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns: [{name: Size, type: string, jsonPath: .spec.size}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata: {type: object, properties: {name: {type: string, maxLength: 40}}}
            status: {type: object, properties: {replicas: {type: integer}, phase: {type: string, enum: [Up, Down]}}}
            spec:
              type: object
              required: [size]
              x-kubernetes-validations:
                - {rule: "!has(self.least) || !has(self.most) || self.least <= self.most", message: least is above most}
              properties:
                size: {type: string, enum: [Small, Large, "False"]}
                replicas: {type: integer, format: int32}
                least: {type: integer, minimum: 0, default: 1}
                most: {type: integer, maximum: 10, exclusiveMaximum: true, multipleOf: 2}
                ratio: {type: number, minimum: 0.5, maximum: 2.5, multipleOf: 0.1, nullable: true}
                grade: {type: number, enum: [1, 2.5], nullable: true}
                enabled: {type: boolean}
                version: {type: string, minLength: 2, maxLength: 8}
                owner: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}
                timeout: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$'}
                interval: {type: string, description: A duration string such as 5m.}
                budget: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^\d+%$', minimum: 1}
                spare: {type: string, x-kubernetes-int-or-string: true}
                tags: {type: array, maxItems: 3, x-kubernetes-list-type: set, items: {type: string, maxLength: 5}}
                steps: {type: array, minItems: 1, items: {type: integer, minimum: 0, default: 0}}
                limits: {type: object, maxProperties: 2, additionalProperties: {type: integer, maximum: 5}}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer, minimum: 1, maximum: 65535}
                      protocol: {type: string, default: TCP, enum: [TCP, UDP]}
                      name: {type: string, pattern: '^[a-z]+$'}
                source:
                  type: object
                  oneOf: [{required: [git]}, {required: [image]}]
                  anyOf: [{properties: {git: {minLength: 3}}}, {required: [depth]}]
                  not: {required: [image, depth]}
                  properties: {git: {type: string}, image: {type: string}, depth: {type: integer, allOf: [{minimum: 1}, {maximum: 9}]}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object, properties: {a: {type: string}}}}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                formats:
                  type: object
                  properties:
                    byte: {type: string, format: byte}
                    cidr: {type: string, format: cidr}
                    date: {type: string, format: date}
                    duration: {type: string, format: duration}
                    email: {type: string, format: email}
                    hostname: {type: string, format: hostname}
                    ipv4: {type: string, format: ipv4}
                    ipv6: {type: string, format: ipv6}
                    mac: {type: string, format: mac}
                    time: {type: string, format: date-time}
                    uri: {type: string, format: uri}
                    uuid: {type: string, format: uuid}
