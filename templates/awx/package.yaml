apiVersion: plimsoll/v1
name: awx
version: 0.1.0
description: The AWX operator, an AWX instance and its Secrets

# The CRDs of awx-operator 2.19.1. `plimsoll vendor` brings them into crds/.
# Change them together with operator.version in values.yaml.
crds:
  - url: https://raw.githubusercontent.com/ansible/awx-operator/dd37ebd440edf953d822f2c134833a44a8e77532/config/crd/bases/awx.ansible.com_awxbackups.yaml
    sha256: 55a54cb986d2c98ecbfb59cabe5098b2664904ceda0c8cfd96e37064365fba71
  - url: https://raw.githubusercontent.com/ansible/awx-operator/dd37ebd440edf953d822f2c134833a44a8e77532/config/crd/bases/awx.ansible.com_awxmeshingresses.yaml
    sha256: b8fbb352b13298b5e5c2cd80b68541e85bd0984162f495ec1266287907d1f4e6
  - url: https://raw.githubusercontent.com/ansible/awx-operator/dd37ebd440edf953d822f2c134833a44a8e77532/config/crd/bases/awx.ansible.com_awxrestores.yaml
    sha256: 7c383a5ec8dc4aa839336120424a928063c04df27cab2e456bb8ccbcace4c70b
  - url: https://raw.githubusercontent.com/ansible/awx-operator/dd37ebd440edf953d822f2c134833a44a8e77532/config/crd/bases/awx.ansible.com_awxs.yaml
    sha256: ae553cb0cec8f07d920a541654f59486c66a08ccda53e6f41ccdf14368379ee8

# A selector cannot change. The community chart's has one more label, which a Deployment that it made must keep.
ignore:
  - {group: apps, kind: Deployment, name: awx-operator-controller-manager, field: spec.selector}
  - group: apps
    kind: Deployment
    name: awx-operator-controller-manager
    field: spec.template.metadata.labels[helm.sh/chart]

readiness:
  - group: awx.ansible.com
    kind: AWX
    ready: self.status.conditions.exists(c, c.type == 'Successful' && c.status == 'True')
