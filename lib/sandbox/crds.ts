import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { findResource } from '../kube/discovery.ts';
import { CRDS, groupOf, qualifiedName, type Resource } from '../kube/resources.ts';
import type { Admin, Manifest } from './admin.ts';
import { waitFor } from './wait.ts';

/** Just enough of a CRD to serve a kind. It validates nothing and prunes nothing. */
export function minimalCrd(
  resource: Resource,
  { scope = 'Namespaced', status = true }: { scope?: 'Namespaced' | 'Cluster'; status?: boolean } = {},
): Manifest<V1CustomResourceDefinition> {
  const version = {
    name: resource.apiVersion.split('/').at(-1),
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    subresources: status ? { status: {} } : {},
  };
  return {
    metadata: { name: qualifiedName(resource) },
    spec: {
      group: groupOf(resource),
      scope,
      names: { kind: resource.kind, plural: resource.plural },
      versions: [version],
    },
  };
}

/** Returns once the server serves every one of them. */
export async function installCrds(admin: Admin, crds: readonly Manifest[]): Promise<void> {
  await Promise.all(crds.map((crd) => admin.create(CRDS, { ...crd, status: undefined })));
  await waitFor('the CRDs to be served', async () => {
    const discovery = await admin.reader.discover();
    return crds.every(({ metadata }) => findResource(discovery, metadata.name));
  });
}
