import { mkdirSync, rmSync } from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { parseJson } from '../../lib/base/text.ts';
import { pathOf, type Resource, VOLUME_CLAIMS, VOLUMES } from '../../lib/kube/resources.ts';
import { STORAGE_CLASSES } from '../../lib/sandbox/fixtures/database.ts';
import { afterFile } from '../support/after-file.ts';
import type { Bed } from '../support/bed.ts';
import { scratchFolder } from '../support/scratch.ts';

const PROVISIONER = 'csi.example.com';
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

/**
 * Stands in for a CSI provisioner, with folders for disks. It has the rule of the library that those are built on: any
 * version of a volume that is Released and has the policy Delete erases the disk, whatever its claimRef says.
 */
export async function startCsiStandIn({ admin, plane }: Bed, className: string) {
  const root = scratchFolder();
  await admin.create(STORAGE_CLASSES, { metadata: { name: className }, provisioner: PROVISIONER });

  const stopped = new AbortController();
  afterFile(() => stopped.abort());
  const options = {
    ca: plane.tls.cert,
    headers: { authorization: `Bearer ${plane.tokens.admin}` },
    signal: stopped.signal,
  };

  /** The server refuses a watch while its cache fills, and may end one at any time. A new one begins with all that exists. */
  function watch(resource: Resource, onChange: (object) => Promise<unknown>) {
    const request = https.get(`${plane.server}${pathOf(resource, {})}?watch=true`, options, (response) => {
      createInterface(response)
        .on('error', () => {})
        .on('line', (line) => {
          const { type, object } = Object(parseJson(line));
          // A repeated create or delete fails, as it does for the real one.
          if (type === 'ADDED' || type === 'MODIFIED') void onChange(object).catch(() => {});
        });
    });
    request.on('error', () => {});
    request.on('close', () => stopped.signal.aborted || setTimeout(watch, 200, resource, onChange));
  }

  watch(VOLUME_CLAIMS, async ({ metadata: { namespace, name, uid, annotations = {} }, spec }) => {
    if (spec.volumeName || annotations['volume.kubernetes.io/storage-provisioner'] !== PROVISIONER) return;
    const folder = path.join(root, uid);
    mkdirSync(folder, { recursive: true });
    await admin.create(VOLUMES, {
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
      spec: {
        storageClassName: className,
        accessModes: spec.accessModes,
        capacity: spec.resources.requests,
        persistentVolumeReclaimPolicy: 'Delete',
        claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
        hostPath: { path: folder },
      },
    });
  });

  watch(VOLUMES, async ({ metadata, spec, status }) => {
    const isOurs = metadata.annotations?.[PROVISIONED_BY] === PROVISIONER;
    if (!isOurs || status.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') return;
    rmSync(spec.hostPath.path, { recursive: true, force: true });
    await admin.delete(VOLUMES, metadata);
  });
}
