apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- kustomization_kustomize.toolkit.fluxcd.io_flux-system_shop-crds.yaml
- kustomization_kustomize.toolkit.fluxcd.io_flux-system_shop-pre-hooks.yaml
- kustomization_kustomize.toolkit.fluxcd.io_flux-system_shop-configuration.yaml
- kustomization_kustomize.toolkit.fluxcd.io_flux-system_shop-custom-resources.yaml
