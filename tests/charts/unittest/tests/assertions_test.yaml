# A test has one assertion, so that tests/cli/unittest.rs can negate each and see it fail.
suite: assertions
templates: [deployment.yaml]
tests:
  - {it: equal, asserts: [equal: {path: metadata.name, value: RELEASE-NAME-shop}]}
  - {it: notEqual, asserts: [notEqual: {path: spec.replicas, value: "1"}]}
  - {it: greaterOrEqual, asserts: [greaterOrEqual: {path: spec.replicas, value: 1}]}
  - {it: notGreaterOrEqual, asserts: [notGreaterOrEqual: {path: spec.replicas, value: 2}]}
  - {it: lessOrEqual, asserts: [lessOrEqual: {path: kind, value: E}]}
  - {it: notLessOrEqual, asserts: [notLessOrEqual: {path: spec.replicas, value: 0.5}]}
  - {it: matchRegex, asserts: [matchRegex: {path: "..image", pattern: '^shop:1\.0'}]}
  - {it: notMatchRegex, asserts: [notMatchRegex: {path: "..image", pattern: latest}]}
  - {it: contains, asserts: [contains: {path: "..env", content: {name: A, value: a}}]}
  - {it: contains any, asserts: [contains: {path: "..env", content: {name: B}, any: true}]}
  - {it: contains twice, asserts: [contains: {path: "..args", content: --fast, count: 2}]}
  - {it: notContains once, asserts: [notContains: {path: "..args", content: --fast, count: 1}]}
  - {it: notContains a part, asserts: [notContains: {path: "..env", content: {name: A}}]}
  - {it: notContains without a list, asserts: [notContains: {path: spec.volumes, content: a}]}
  - {it: isSubset, asserts: [isSubset: {path: metadata, content: {namespace: NAMESPACE}}]}
  - {it: isNotSubset, asserts: [isNotSubset: {path: spec, content: {selector: {}}}]}
  - {it: exists, asserts: [exists: {path: 'metadata.labels["app.kubernetes.io/version"]'}]}
  - {it: notExists, asserts: [notExists: {path: '..env[?(@.name == "D")]'}]}
  - {it: isNotNull, asserts: [isNotNull: {path: metadata.annotations}]}
  - {it: isNull, asserts: [isNull: {path: status}]}
  - {it: isNullOrEmpty, asserts: [isNullOrEmpty: {path: metadata.annotations}]}
  - {it: isNotNullOrEmpty, asserts: [isNotNullOrEmpty: {path: metadata.labels}]}
  - {it: isEmpty, set: {replicas: 0}, asserts: [isEmpty: {path: spec.replicas}]}
  - {it: isNotEmpty, asserts: [isNotEmpty: {path: spec.replicas}]}
  - {it: isType, asserts: [isType: {path: spec.replicas, type: int}]}
  - {it: isNotType, asserts: [isNotType: {path: spec.replicas, type: string}]}
  - {it: lengthEqual, asserts: [lengthEqual: {path: "..env", count: 3}]}
  - {it: lengthEqual of two, asserts: [lengthEqual: {paths: ["..env", "..args"]}]}
  - {it: notLengthEqual, asserts: [notLengthEqual: {paths: ["..env", "..containers"]}]}
  - {it: isKind, asserts: [isKind: {of: Deployment}]}
  - {it: isAPIVersion, asserts: [isAPIVersion: {of: apps/v1}]}
  - {it: hasDocuments, asserts: [hasDocuments: {count: 1}]}
  - {it: notFailedTemplate, asserts: [notFailedTemplate: {}]}
  - {it: a message, set: {mode: broken}, asserts: [failedTemplate: {errorMessage: the mode is broken (really)}]}
  - {it: a pattern, set: {mode: broken}, asserts: [failedTemplate: {errorPattern: "^the .* broken"}]}
  - {it: a literal pattern, set: {mode: broken}, asserts: [failedTemplate: {errorPattern: broken (re}]}
  - {it: several lines, set: {mode: worse}, asserts: [failedTemplate: {errorMessage: "VALIDATION:\n  one\n  two"}]}
  - it: a schema in Helm's words
    set: {replicas: many}
    asserts:
      - failedTemplate:
          errorMessage: |
            values don't meet the specifications of the schema(s) in the following chart(s):
            shop:
            - at '/replicas': got string, want integer
  - {it: matchSnapshot, asserts: [matchSnapshot: {path: metadata}]}
  - {it: matchSnapshot with a pattern, asserts: [matchSnapshot: {path: kind, matchRegex: {pattern: Deploy}}]}
---
suite: documents
templates: ["*.yaml", NOTES.txt]
excludeTemplates: [deployment.yaml]
includeCrds: true
tests:
  - {it: an index, template: services.yaml, documentIndex: 1, asserts: [equal: {path: metadata.name, value: port-443}]}
  - it: a selector
    template: services.yaml
    documentSelector: {path: metadata.name, value: port-80}
    asserts: [equal: {path: "spec.ports[0].port", value: 80}]
  - it: a selector for many templates
    documentSelector: {path: kind, value: Service, matchMany: true, skipEmptyTemplates: true}
    asserts: [hasDocuments: {count: 2, filterAware: true}]
  - it: any document
    template: services.yaml
    asserts: [containsDocument: {apiVersion: v1, kind: Service, name: port-443, any: true}]
  - {it: no document, template: services.yaml, set: {ports: []}, asserts: [hasDocuments: {count: 0}]}
  - {it: a CRD, template: crds/carts.yaml, asserts: [isKind: {of: CustomResourceDefinition}]}
  - {it: base64, template: secret.yaml, asserts: [equal: {path: data.password, value: first-password, decodeBase64: true}]}
  - {it: equalRaw, template: NOTES.txt, asserts: [equalRaw: {value: v1.20.0  0 false}]}
  - {it: notEqualRaw, template: NOTES.txt, asserts: [notEqualRaw: {value: v1}]}
  - {it: matchRegexRaw, template: NOTES.txt, asserts: [matchRegexRaw: {pattern: false$}]}
  - {it: notMatchRegexRaw, template: NOTES.txt, asserts: [notMatchRegexRaw: {pattern: "true"}]}
  - {it: matchSnapshotRaw, template: NOTES.txt, asserts: [matchSnapshotRaw: {}]}
