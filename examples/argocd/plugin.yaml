# Argo CD's sidecar reads this from /home/argocd/cmp-server/config/plugin.yaml.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: plimsoll
spec:
  # There is no `discover` rule, so an Application names this plugin. Argo CD holds even a named plugin to such a rule,
  # and one that matched charts would take every chart away from Argo CD's own Helm.
  generate:
    command: [plimsoll, argocd-plugin]
  parameters:
    static:
      - {name: package, title: Package, tooltip: "A path from the source directory, or any other package; the default is ."}
      - {name: release, title: Release name, tooltip: The default is the Application's name}
      - {name: valueFiles, title: Values files, collectionType: array}
      - {name: values, title: Values as YAML}
      - {name: set, title: Values as with --set, collectionType: map}
      - {name: setString, title: Values as with --set-string, collectionType: map}
      - {name: crds, title: CRDs to install, collectionType: array}
      - {name: schemas, title: CRDs to check against, collectionType: array}
      - {name: repo, title: Chart repository}
      - {name: version, title: Chart version}
      - {name: skipCrds, title: Leave out CRDs, itemType: boolean}
      - {name: strict, title: Fail on warnings, itemType: boolean}
      - {name: noCheck, title: Skip the checks, itemType: boolean}
