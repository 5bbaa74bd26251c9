suite: the operator
templates: [operator.yaml]
tests:
  - it: runs the version that is set
    set: {operator.version: 2.18.0}
    documentSelector: {path: kind, value: Deployment}
    asserts:
      - contains:
          path: spec.template.spec.containers
          content: {image: "quay.io/ansible/awx-operator:2.18.0"}
          any: true

  - it: can leave its permissions to others
    set: {rbac.create: false}
    asserts:
      - containsDocument: {kind: ServiceAccount, any: true}
      - notMatchRegex: {path: kind, pattern: Role}

  - it: can be turned off
    set: {operator.enabled: false}
    asserts:
      - hasDocuments: {count: 0}
---
suite: the instance and its Secrets
release: {name: tower, namespace: ops}
set:
  operator.enabled: false
  AWX: {enabled: true, name: demo}
  customSecrets.enabled: true
tests:
  - it: has an empty spec and no Secret by default
    asserts:
      - equal: {path: spec, value: {}}
        template: awx.yaml
      - hasDocuments: {count: 0}
        template: secrets.yaml

  - it: is pointed at its external database
    set:
      AWX.postgres: {enabled: true, host: db.example.com, password: example}
    asserts:
      - equal: {path: spec.postgres_configuration_secret, value: demo-postgres-configuration}
        template: awx.yaml
      - equal: {path: metadata.name, value: demo-postgres-configuration}
        template: postgres.yaml
      - isSubset: {path: stringData, content: {host: db.example.com, port: "5432"}}
        template: postgres.yaml

  - it: gives a Secret the name that the spec already has for it
    template: secrets.yaml
    set:
      AWX.spec.admin_password_secret: mine
      customSecrets.admin: {enabled: true, password: example}
    asserts:
      - containsDocument: {kind: Secret, name: mine}

  - it: puts both certificates in one Secret
    template: secrets.yaml
    set:
      customSecrets.ldapCacert: {enabled: true, crt: one}
      customSecrets.bundleCacert: {enabled: true, crt: two}
    asserts:
      - hasDocuments: {count: 1}
      - equal: {path: stringData, value: {ldap-ca.crt: one, bundle-ca.crt: two}}

  - it: fills in the release in extra objects
    template: extra.yaml
    set:
      extraDeploy:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
    asserts:
      - hasDocuments: {count: 2}
      - containsDocument: {kind: ConfigMap, name: tower-extra, any: true}

  - it: refuses other Go templates in extra objects
    set:
      extraDeploy: ["{{ .Values.name }}"]
    asserts:
      - failedTemplate: {errorPattern: extraDeploy takes only}
