# What mistakes.rs puts into a field, by the field's type.
strings: [
  '', ' ', a, web, My_App, 'two words', -web, web-, 1st, '80', '0', '-1', 'true', 'null', None, Always, Never, default,
  '*', '*/*', '*.example.com', 'a.*.example.com', example.com, example.com., Example.com, example.com/a, a/b/c,
  'example.com:8443', 'https://example.com/a', 'http://example.com', 'https://u:p@example.com/?a', a@example.com,
  /, /a, /a/, //a, a/b, ../a, /a/../b, ., .., ..a, 'a=b', 'a,b', '$(A)', '<no value>', é,
  192.0.2.1, 192.0.2.300, 127.0.0.1, 0.0.0.0, 010.0.2.1, 192.0.2.0/24, 192.0.2.1/24, 192.0.2.0/33, '2001:db8::1',
  '2001:db8::/32', 0%, 50%, 100%, 150%, -5%, 1.5%, 5m, 1Gi, v1, apps/v1, cpu, memory, metadata.name, spec.nodeName,
  limits.cpu, '* * * * *', '0 0 2 * * *', '61 * * * *', '@often', UTC, Mars/Olympus, system-a, kubernetes.io/a, aGk=,
]
keys: [
  '', a, app, My_Key, 'two words', -a, a/b/c, example.com/a, Example.com/a, kubernetes.io/a, .., a..b, job-name,
  cpu, memory, CPU, storage, gpu, pods, ephemeral-storage, hugepages-2Mi, example.com/gpu, requests.cpu, count/pods,
  controller.kubernetes.io/pod-deletion-cost, container.apparmor.security.beta.kubernetes.io/a,
  seccomp.security.alpha.kubernetes.io/pod, kubernetes.io/ingress.class, pod-security.kubernetes.io/enforce,
  pod-security.kubernetes.io/other, service.beta.kubernetes.io/load-balancer-source-ranges, tls.crt,
]
integers: [-1, 0, 1, 2, 5, 31, 80, 101, 256, 512, 644, 3601, 10250, 30080, 65535, 65536, 200000, 2147483647, 3000000000]
quantities: [0, 1, -1, 0.5, 100, 1m, 100m, 1500m, -1Gi, 1Ki, 3Mi, 64Mi, 1Gi, 100Gi, 1GB, 1e3, '']
anything: [true, 7, 1.5, a, '1', [], [a], [{}], [null], {}, {a: b}]
