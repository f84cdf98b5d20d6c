import type { Resource } from '../../kube/resources.ts';
import type { Delete } from '../../model/change.ts';
import type { ContentsPolicy } from '../../model/contents.ts';
import { isProtectedNamespace } from '../../model/exemptions.ts';
import type { ObjectRef } from '../../model/object-ref.ts';

/** What a person has allowed for one object, beyond its plain delete. */
export interface Consents {
  inUse?: boolean;
  /** For a CRD. */
  withResources?: boolean;
  /** These two are for a Helm release. */
  withVolumes?: boolean;
  skipHooks?: boolean;
}

export interface Item {
  resource: Resource;
  /** Only the object with this UID may go. It has none if it was not found. */
  object: ObjectRef;
  /** A Helm release keeps its UID through every deploy, so it is bound to its newest record by this too. */
  recordVersion?: string;
  consents: Consents;
}

/** What the configuration, or the lack of one, says of all deletes on a cluster. */
export interface Terms extends Omit<ContentsPolicy, 'protects'> {
  backupSecrets: boolean;
  protectedNamespaces: readonly RegExp[];
}

/** The objects that a person wants deleted from one cluster. */
export interface Order {
  items: readonly Item[];
  terms: Terms;
}

export function policyOf({ protectedNamespaces, ...policy }: Terms): ContentsPolicy {
  return { ...policy, protects: (namespace) => isProtectedNamespace(namespace, protectedNamespaces) };
}

export function usersOf({ inUse }: Consents): Delete['users'] {
  return inUse ? 'name' : 'hold';
}
