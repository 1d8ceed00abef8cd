# kubeadm renews controller-manager.conf only in an upgrade that changes this manifest, and the image is often the only
# change. So this patch keeps the stock image's name in an annotation. Its file name sorts it before the patch that replaces the image.
- {op: add, path: /metadata/annotations, value: {}}
- {op: copy, from: /spec/containers/0/image, path: /metadata/annotations/minikcm.io~1replaces}
