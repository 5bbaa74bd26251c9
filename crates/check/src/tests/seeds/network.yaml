apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  externalIPs: [192.0.2.1]
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
  internalTrafficPolicy: Local
  trafficDistribution: PreferClose
  ipFamilyPolicy: SingleStack
  ipFamilies: [IPv4]
  ports:
    - {name: http, port: 80, targetPort: http, appProtocol: kubernetes.io/h2c}
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata: {name: public, annotations: {service.kubernetes.io/topology-mode: Auto}}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  healthCheckNodePort: 31999
  allocateLoadBalancerNodePorts: false
  loadBalancerClass: example.com/balancer
  loadBalancerSourceRanges: [192.0.2.0/24]
  ports: [{name: http, port: 80, nodePort: 31980}, {name: https, port: 443, nodePort: 31943}]
---
{apiVersion: v1, kind: Service, metadata: {name: nodes}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, clusterIPs: [None], selector: {app: db}}}
---
{apiVersion: v1, kind: Service, metadata: {name: external}, spec: {type: ExternalName, externalName: db.example.com}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: db}
subsets:
  - addresses: [{ip: 192.0.2.1, hostname: db-0, nodeName: node-1}]
    notReadyAddresses: [{ip: '2001:db8::1'}]
    ports: [{name: sql, port: 5432, protocol: TCP}, {name: http, port: 80, appProtocol: http}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db-1}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1], hostname: db-0, nodeName: node-1, zone: a, hints: {forZones: [{name: a}]}}]
ports: [{name: sql, port: 5432, protocol: TCP}, {name: http, port: 80, appProtocol: http}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {example.com/a: b}}
spec:
  ingressClassName: public
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: assets}}
  tls: [{hosts: [example.com, '*.example.com'], secretName: web-tls}]
  rules:
    - host: example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /a(/|$), pathType: ImplementationSpecific, backend: {service: {name: api, port: {name: http}}}}
    - {host: '*.example.com', http: {paths: [{path: /b, pathType: Exact, backend: {service: {name: b, port: {number: 80}}}}]}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: seed}
spec:
  controller: example.com/ingress
  parameters: {apiGroup: example.com, kind: Settings, name: public, scope: Namespace, namespace: ingress}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: proxy}}, namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}}]
      ports: [{port: http}, {port: 8000, endPort: 8100, protocol: TCP}]
  egress:
    - to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.128/25]}}]
      ports: [{port: 53, protocol: UDP}]
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: db-2}, addressType: FQDN, endpoints: [{addresses: [db.example.com]}]}
---
{apiVersion: v1, kind: Service, metadata: {name: fixed}, spec: {clusterIP: 127.96.200.1, ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}}
