operator:
  # Turn this off where OLM, or another release, runs the operator.
  enabled: true
  image: quay.io/ansible/awx-operator
  # The image's tag. The CRDs pinned in package.yaml belong to this version.
  version: 2.19.1
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 960Mi}

# Merged into the operator's Deployment. A list replaces the one that is there.
operator-controller: {}
#  spec:
#    template:
#      spec:
#        nodeSelector: {kubernetes.io/os: linux}

# Merged into the container of that name. The operator has one, awx-manager.
operator-controller-containers: {}
#  awx-manager:
#    imagePullPolicy: Always

rbac:
  # The operator's Role and RoleBinding.
  create: true

AWX:
  # Without this, only the operator is installed.
  enabled: false
  name: awx
  labels: {}
  annotations: {}
  # The AWX resource's spec, passed through as written and checked against the CRD.
  spec: {}

  # A database of your own. Without it, the operator runs one.
  postgres:
    enabled: false
    # Default: NAME-postgres-configuration.
    secretName:
    host:
    port: 5432
    dbName: awx
    username: admin
    password:
    sslmode: prefer
    target_session_attrs:
    # `managed` lets the operator run and upgrade the database.
    type: unmanaged

# Secrets that the AWX resource refers to. Each needs its own `enabled: true` as well.
# A Secret's name is the one in AWX.spec, else `secretName`, else NAME-admin-password and so on.
customSecrets:
  enabled: false
  admin:
    enabled: false
    secretName:
    password:
  # Encrypts the credentials that AWX keeps in its database.
  secretKey:
    enabled: false
    secretName:
    key:
  # PEM files: use --set-file customSecrets.ingressTls.key=tls.key.
  ingressTls:
    enabled: false
    secretName:
    key:
    certificate:
  routeTls:
    enabled: false
    secretName:
    key:
    certificate:
  # By default these two share one Secret.
  ldapCacert:
    enabled: false
    secretName:
    crt:
  bundleCacert:
    enabled: false
    secretName:
    crt:
  ldap:
    enabled: false
    secretName:
    password:
  # The registry of the execution environments.
  eePullCredentials:
    enabled: false
    secretName:
    url:
    username:
    password:
    sslVerify: true
  # The registry of AWX's own images. `dockerconfig` is {registry, username, password, email}, or a list of them.
  cpPullCredentials:
    enabled: false
    secretName:
    dockerconfig:

# PersistentVolumes in a directory of the node, for a cluster without a storage class.
customVolumes:
  # For the database that the operator runs. It is always in /var/lib/pgsql/data/userdata.
  postgres:
    enabled: false
    # Default: 8Gi, ReadWriteOnce and NAME-postgres-volume.
    size:
    accessModes:
    storageClassName:
    reclaimPolicy: Retain
  # With its claim. It needs AWX.spec.projects_persistence.
  projects:
    enabled: false
    hostPath:
    # Default: as in AWX.spec, or else 8Gi, ReadWriteOnce and NAME-projects-volume.
    size:
    accessModes:
    storageClassName:
    reclaimPolicy: Retain

# More objects, each a map or YAML as text.
extraDeploy: []
