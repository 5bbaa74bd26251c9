suite: settings
values: [two.yaml]
release: {name: web, namespace: sales}
capabilities: {minorVersion: 31, apiVersions: [a/v1]}
tests:
  - it: layers values files and set
    template: deployment.yaml
    set: {mode: set, "labels.[example.com/on]": yes}
    asserts:
      - equal: {path: spec.replicas, value: 2}
      - contains: {path: "..args", content: --set}
      - equal: {path: 'metadata.labels["example.com/on"]', value: "yes"}
  - it: overrides the release and the chart
    template: deployment.yaml
    release: {name: other}
    chart: {version: 9.9.9, appVersion: 1.10}
    asserts:
      - isSubset: {path: metadata, content: {name: other-shop, namespace: sales}}
      - equal: {path: "..image", value: "shop:9.9.9"}
      - equal: {path: metadata.labels.*, value: "1.10"}
  - it: adds to the capabilities
    template: NOTES.txt
    release: {revision: 4, upgrade: true}
    capabilities: {apiVersions: [b/v1]}
    asserts: [equalRaw: {value: "v1.31.0 a/v1,b/v1 4 true"}]
  - it: looks objects up
    template: secret.yaml
    kubernetesProvider:
      scheme: {v1/Secret: {gvr: {version: v1, resource: secrets}, namespaced: true}}
      objects:
        - {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: other}, data: {password: Tk8=}}
        - {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: sales}, data: {password: b2xk}}
    asserts: [matchRegex: {path: data.password, pattern: ^old$, decodeBase64: true}]
  - it: reaches a subchart
    template: charts/db/templates/config.yaml
    set: {db.size: huge}
    asserts: [equal: {path: data.size, value: huge}]
  - it: runs a post-renderer
    template: services.yaml
    postRenderer: {cmd: sed, args: [s/port-/door-/]}
    asserts:
      - hasDocuments: {count: 2}
      - matchRegex: {path: metadata.name, pattern: ^door-}
  - it: runs a post-renderer that drops comments
    postRenderer: {cmd: grep, args: [-v, "^#"]}
    asserts: [hasDocuments: {count: 5}]
  - it: is skipped
    skip: {reason: not today}
    asserts: [isKind: {of: Nothing}]
