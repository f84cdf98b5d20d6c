import type * as k8s from '@kubernetes/client-node';
import { UsageError } from '../base/errors.ts';

declare const MODEL: unique symbol;

/** A kind of object, with what it takes to address it. A built-in kind names its model, which checks reads and writes. */
export interface Resource<Model = unknown> {
  apiVersion: string;
  kind: string;
  plural: string;
  readonly [MODEL]?: Model;
}

export interface ObjectKey {
  namespace?: string;
  name: string;
}

export const NAMESPACES: Resource<k8s.V1Namespace> = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' };
export const NODES: Resource<k8s.V1Node> = { apiVersion: 'v1', kind: 'Node', plural: 'nodes' };
export const PODS: Resource<k8s.V1Pod> = { apiVersion: 'v1', kind: 'Pod', plural: 'pods' };
export const SECRETS: Resource<k8s.V1Secret> = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };
export const EVENTS: Resource<k8s.CoreV1Event> = { apiVersion: 'v1', kind: 'Event', plural: 'events' };
export const CONFIG_MAPS: Resource<k8s.V1ConfigMap> = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
export const SERVICE_ACCOUNTS: Resource<k8s.V1ServiceAccount> = {
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  plural: 'serviceaccounts',
};
export const SERVICES: Resource<k8s.V1Service> = { apiVersion: 'v1', kind: 'Service', plural: 'services' };
export const BATCH_JOBS: Resource<k8s.V1Job> = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs' };
export const DEPLOYMENTS: Resource<k8s.V1Deployment> = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  plural: 'deployments',
};
export const STATEFUL_SETS: Resource<k8s.V1StatefulSet> = {
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  plural: 'statefulsets',
};
export const VOLUME_CLAIMS: Resource<k8s.V1PersistentVolumeClaim> = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  plural: 'persistentvolumeclaims',
};

export const VOLUMES: Resource<k8s.V1PersistentVolume> = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  plural: 'persistentvolumes',
};
export const CRDS: Resource<k8s.V1CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
};

/** The API group; empty for the core group. */
export function groupOf({ apiVersion }: { apiVersion: string }): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** `pods`, `jobs.batch`: the name that kubectl and RBAC use, which tells kinds apart by group. */
export function qualifiedName(resource: Resource): string {
  const group = groupOf(resource);
  return group ? `${resource.plural}.${group}` : resource.plural;
}

export function isSameKind(a: { apiVersion: string; kind: string }, b: { apiVersion: string; kind: string }): boolean {
  return a.kind === b.kind && groupOf(a) === groupOf(b);
}

export function pathOf(resource: Resource, { namespace, name }: Partial<ObjectKey>, subresource?: string): string {
  const root = groupOf(resource) ? 'apis' : 'api';
  const scope = namespace === undefined ? [] : ['namespaces', namespace];
  const segments = [...scope, resource.plural, name, subresource].filter((segment) => segment !== undefined);
  return `/${root}/${resource.apiVersion}/${segments.map(toSegment).join('/')}`;
}

// An empty or dotted name would address the collection, and a delete of that takes everything in it.
function toSegment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new UsageError(`"${name}" is not the name of an object or a namespace.`);
  return encodeURIComponent(name);
}

/** `secrets in kube-system`, `pods web/api-0`: for messages. */
export function describeTarget(resource: Resource, { namespace, name }: Partial<ObjectKey>): string {
  if (name === undefined) return namespace ? `${qualifiedName(resource)} in ${namespace}` : qualifiedName(resource);
  return `${qualifiedName(resource)} ${namespace ? `${namespace}/` : ''}${name}`;
}
